//! Records a GPU's answers for the test `hardware`. It needs a card of sm_90 or later.

#![allow(unsafe_code)]

#[path = "../tests/hardware/forms/mod.rs"]
mod forms;
#[path = "../tests/hardware/recording.rs"]
mod recording;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};
use clap::Parser;
use warpcall_cuda::Gpu;
use warpcall_cuda::cudarc::driver::{LaunchConfig, PushKernelArg};
use warpcall_cuda::cudarc::nvrtc::Ptx;

use crate::forms::Batch;
use crate::recording::{Answers, Recording};

/// Runs every instruction form on a GPU, and records the answers
#[derive(Parser)]
#[command(name = "record_instructions")]
struct Options {
    /// Where the recording goes; the test reads sim/ptx/tests/hardware/answers.zst
    output: PathBuf,
    /// Write the kernels into the folder OUTPUT instead, with no GPU
    #[arg(long)]
    kernels: bool,
}

fn run(gpu: &Gpu, batch: &Batch) -> anyhow::Result<Vec<u8>> {
    let stream = gpu.stream();
    let module = stream.context().load_module(Ptx::from_src(batch.ptx()))?;
    let kernel = module.load_function(forms::ENTRY)?;
    let operands = stream.clone_htod(&batch.operand_bytes())?;
    let mut answers = stream.alloc_zeros::<u8>(batch.answer_bytes())?;
    let mut scratch = stream.alloc_zeros::<u8>(batch.scratch_bytes())?;
    let constant = u128::from_le_bytes(forms::CONSTANT_ARGUMENT);
    let (grid_dim, block_dim) = (batch.grid().into(), forms::BLOCK.into());
    let mut launch = stream.launch_builder(&kernel);
    launch.arg(&operands).arg(&mut answers).arg(&mut scratch).arg(&constant);
    // SAFETY: these are the kernel's parameters, in order, and the batch gave their sizes.
    unsafe { launch.launch(LaunchConfig { grid_dim, block_dim, shared_mem_bytes: 0 }) }?;
    Ok(stream.clone_dtoh(&answers)?)
}

fn driver_version() -> anyhow::Result<String> {
    let query = ["--query-gpu=driver_version", "--format=csv,noheader", "--id=0"];
    let output =
        Command::new("nvidia-smi").args(query).output().context("cannot start nvidia-smi")?;
    ensure!(output.status.success(), "nvidia-smi failed ({})", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn write(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}

fn main() -> anyhow::Result<()> {
    let (options, batches) = (Options::parse(), forms::batches());
    if options.kernels {
        return batches.iter().enumerate().try_for_each(|(index, batch)| {
            write(&options.output.join(format!("{index}.ptx")), batch.ptx().as_bytes())
        });
    }
    let gpu = Gpu::open(0)?;
    let (card, driver) = (gpu.name()?, driver_version()?);
    let mut recording = Recording { card, driver, forms: BTreeMap::new() };
    for (index, batch) in batches.iter().enumerate() {
        let answers = run(&gpu, batch)
            .with_context(|| format!("kernel {index} failed; --kernels writes it out"))?;
        for (form, question, bytes) in batch.split(&answers) {
            let answers = Answers { question, bytes: bytes.to_vec() };
            let earlier = recording.forms.insert(form.code.clone(), answers);
            ensure!(earlier.is_none(), "`{}` is listed twice", form.code);
        }
    }
    write(&options.output, &recording.encode()?)?;
    let Recording { card, driver, forms } = recording;
    let answers: usize = forms.values().map(|answers| answers.bytes.len() / 8).sum();
    println!("{answers} answers to {} forms, from {card} with driver {driver}", forms.len());
    Ok(())
}
