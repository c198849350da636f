//! A program of LLVM's libc that has been linked to machine code.

use object::elf::{EM_AMDGPU, EM_CUDA, ET_EXEC, STT_FUNC};
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader, Sym};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};

use crate::image::Symbols;
use crate::{Error, llvm};

type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// In a symbol's `st_other`.
const IS_KERNEL: u8 = 0x10;
/// The records of `.nv.info`: the format that has a payload, and the attribute of a parameter.
const SIZED_RECORD: u8 = 4;
const PARAMETER: u8 = 0x17;

pub(crate) struct Cubin {
    /// Every part that its headers name lies inside it.
    pub(crate) bytes: Vec<u8>,
    pub(crate) symbols: Symbols,
}

impl Cubin {
    /// Refuses any other machine code. Messages call the file `name`.
    pub(crate) fn read(name: &str, bytes: Vec<u8>) -> Result<Self, Error> {
        let refuse = |problem: &str| Error(format!("{name} {problem}"));
        let other_code = || {
            refuse(
                "is machine code, and only PTX or a linked program of LLVM's libc can be run. Name \
                 its .cu file, or make PTX with `nvcc -ptx` or `cuobjdump -ptx`.",
            )
        };
        let elf = Elf::parse(&*bytes).map_err(|_| other_code())?;
        let header = elf.elf_header();
        match (header.e_machine(LittleEndian), header.e_type(LittleEndian)) {
            (EM_CUDA, ET_EXEC) => {}
            (EM_AMDGPU, _) => {
                return Err(refuse(
                    "is for an AMD GPU. Build it with --target=nvptx64-nvidia-cuda.",
                ));
            }
            _ => return Err(other_code()),
        }
        let symbols =
            symbols_of(&elf).ok_or_else(|| refuse("is damaged, or has been cut short"))?;
        if !llvm::has_main(&symbols) {
            return Err(other_code());
        }
        Ok(Self { bytes, symbols })
    }
}

fn symbols_of(elf: &Elf) -> Option<Symbols> {
    let is_inside = |part: &_| ProgramHeader::data(part, LittleEndian, elf.data()).is_ok();
    // Sections of shared memory have a size, and no bytes.
    let mut sections = elf.sections().filter(|it| !it.name().is_ok_and(|it| it.contains("shared")));
    if !elf.elf_program_headers().iter().all(is_inside) || sections.any(|it| it.data().is_err()) {
        return None;
    }
    let mut symbols = Symbols::default();
    for symbol in elf.symbols() {
        let (name, raw) = (symbol.name().ok()?.to_owned(), symbol.elf_symbol());
        if raw.st_type() != STT_FUNC {
            symbols.variables.push((name, symbol.size() as usize));
        } else if raw.st_other().0 & IS_KERNEL != 0 {
            let records = elf.section_by_name(&format!(".nv.info.{name}"))?.data().ok()?;
            symbols.kernels.push((name, parameter_sizes(records)?));
        }
    }
    Some(symbols)
}

/// A record is a format, an attribute and 16 bits, which may be the length of a payload.
fn parameter_sizes(mut records: &[u8]) -> Option<Vec<usize>> {
    let mut parameters = Vec::new();
    while let Some((&[format, attribute, low, high], rest)) = records.split_first_chunk() {
        let length = if format == SIZED_RECORD { u16::from_le_bytes([low, high]) } else { 0 };
        let payload;
        (payload, records) = rest.split_at_checked(length.into())?;
        if attribute == PARAMETER {
            let ordinal = u16::from_le_bytes(*payload.get(4..)?.first_chunk()?);
            let size = u32::from_le_bytes(*payload.get(8..)?.first_chunk()?) >> 18;
            parameters.push((ordinal, size as usize));
        }
    }
    parameters.sort_unstable();
    Some(parameters.into_iter().map(|(_, size)| size).collect())
}
