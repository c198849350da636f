//! The file of a GPU's answers: a line of JSON, then each form's answers in turn, all in one zstd frame.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};

use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;

pub struct Recording {
    pub card: String,
    pub driver: String,
    /// By a form's code.
    pub forms: BTreeMap<String, Answers>,
}

pub struct Answers {
    /// A hash of the operands, which are not stored.
    pub question: u64,
    pub bytes: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    card: String,
    driver: String,
    /// The code, the question and the number of bytes.
    forms: Vec<(String, u64, usize)>,
}

impl Recording {
    #[allow(dead_code, reason = "the recorder writes, and the test reads")]
    pub fn encode(&self) -> io::Result<Vec<u8>> {
        // Forms with the same operands have like answers, which compress well side by side.
        let mut forms: Vec<_> = self.forms.iter().collect();
        forms.sort_by_key(|(_, answers)| answers.question);
        let mut bytes = serde_json::to_vec(&Header {
            format: FORMAT,
            card: self.card.clone(),
            driver: self.driver.clone(),
            forms: forms
                .iter()
                .map(|&(code, it)| (code.clone(), it.question, it.bytes.len()))
                .collect(),
        })?;
        bytes.push(b'\n');
        bytes.extend(forms.iter().flat_map(|(_, answers)| &answers.bytes));
        zstd::encode_all(&bytes[..], 19)
    }

    #[allow(dead_code, reason = "the recorder writes, and the test reads")]
    pub fn decode(file: &[u8]) -> io::Result<Self> {
        let invalid = |cause: &str| io::Error::new(ErrorKind::InvalidData, cause);
        let bytes = zstd::decode_all(file)?;
        let end = bytes.iter().position(|&it| it == b'\n').ok_or_else(|| invalid("no header"))?;
        let Header { format, card, driver, forms } = serde_json::from_slice(&bytes[..end])?;
        if format != FORMAT {
            return Err(invalid(&format!("format {format} is not {FORMAT}")));
        }
        let mut rest = &bytes[end + 1..];
        let take = |(code, question, length)| {
            let bytes = rest.split_off(..length).ok_or_else(|| invalid("answers are missing"))?;
            Ok((code, Answers { question, bytes: bytes.to_vec() }))
        };
        Ok(Self { card, driver, forms: forms.into_iter().map(take).collect::<io::Result<_>>()? })
    }
}
