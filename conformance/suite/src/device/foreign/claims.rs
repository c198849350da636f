//! What a server says that it can do.

use std::collections::BTreeSet;

use warpcall_wire::ports::Release;
use warpcall_wire::{ports, ring};

use super::handover::VERSION;
use super::streams::{lines, shown};
use crate::case::feature;

/// Names, in upper case, and numbers.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Opcodes(BTreeSet<String>, BTreeSet<u32>);

impl Opcodes {
    fn add(&mut self, word: &str) -> Option<()> {
        let name = word.to_uppercase();
        if !name.starts_with(|first: char| first.is_ascii_digit()) {
            let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            return is_name.then(|| _ = self.0.insert(name));
        }
        let (digits, radix) = name.strip_prefix("0X").map_or((&*name, 10), |digits| (digits, 16));
        u32::from_str_radix(digits, radix).ok().map(|number| _ = self.1.insert(number))
    }

    pub(super) fn has(&self, name: &str, number: u32) -> bool {
        self.0.contains(&name.to_uppercase()) || self.has_number(number)
    }

    pub(super) fn has_number(&self, number: u32) -> bool {
        self.1.contains(&number)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty() && self.1.is_empty()
    }
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Claims {
    pub(super) releases: BTreeSet<Release>,
    pub(super) lanes: BTreeSet<u32>,
    pub(super) ports: Opcodes,
    pub(super) ring: Opcodes,
    pub(super) features: BTreeSet<String>,
}

impl Claims {
    /// An error says what the server did.
    pub(super) fn parse(said: &[u8]) -> Result<Self, String> {
        let (mut claims, mut lines) =
            (Self::default(), lines(said).filter(|(verb, _)| verb != "note"));
        let opening = format!("`handover {VERSION}`");
        match lines.next() {
            None => return Err(format!("wrote no {opening} to descriptor 3")),
            Some((verb, rest)) if verb == "handover" && rest == VERSION.to_string() => {}
            Some((verb, rest)) => {
                return Err(format!("began with {} instead of {opening}", shown(&verb, &rest)));
            }
        }
        for (verb, rest) in lines {
            let mut words = rest.split([' ', '\t', ',']).filter(|word| !word.is_empty());
            words.try_for_each(|word| {
                claims
                    .add(&verb, word)
                    .map_err(|wanted| format!("said {}, which is not {wanted}", shown(&verb, word)))
            })?;
        }
        if !claims.ports.is_empty() && (claims.releases.is_empty() || claims.lanes.is_empty()) {
            return Err("claimed port opcodes, and no `releases` or no `lanes`".to_owned());
        }
        Ok(claims)
    }

    /// An error says what `word` should have been.
    fn add(&mut self, verb: &str, word: &str) -> Result<(), &'static str> {
        const OPCODE: &str = "an opcode's name, or a number of 32 bits";
        let number = word.parse::<u32>().ok();
        match verb {
            "releases" => {
                let release = number.and_then(Release::from_version);
                self.releases.insert(release.ok_or("a release from 19 to 23")?);
            }
            "lanes" => {
                let lanes = number.filter(|lanes| [1, 32, 64].contains(lanes));
                self.lanes.insert(lanes.ok_or("1, 32 or 64 lanes")?);
            }
            "ports" => self.ports.add(word).ok_or(OPCODE)?,
            "ring" => self.ring.add(word).ok_or(OPCODE)?,
            "features" => _ = self.features.insert(word.to_lowercase()),
            _ => return Err("a claim of releases, lanes, ports, ring or features"),
        }
        Ok(())
    }

    /// A claim that is no standard name, and is nearly `wanted`.
    pub(super) fn misspelling_of(&self, wanted: &str) -> Option<&str> {
        let is_standard = |name: &str| {
            ports::opcodes::ALL.iter().any(|it| it.name == name)
                || ring::opcodes::ALL.iter().any(|it| it.name == name)
                || feature::ALL.contains(&name)
        };
        let claimed = [&self.ports.0, &self.ring.0, &self.features].into_iter().flatten();
        let mut unknown = claimed.map(String::as_str).filter(|name| !is_standard(name));
        unknown.find(|name| (1..=2).contains(&strsim::osa_distance(name, wanted)))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.ports.is_empty() && self.ring.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn claims_read_the_same_however_they_were_typed() {
        let clean = Claims::parse(b"handover 1\nreleases 19 23\nlanes 32\nports NOOP 36864\n");
        let typed = "\u{FEFF}Handover  1\r\n\r\n PORTS\tnoop, 0x9000 \r\nreleases 23\nnote hi\nreleases 19\nlanes 32";
        assert!(clean.as_ref().unwrap().ports.has("double", 0x9000));
        assert_eq!(Claims::parse(typed.as_bytes()), clean);
    }

    #[test]
    fn a_mistake_is_named() {
        for (said, problem) in [
            (&b""[..], "wrote no `handover 1`"),
            (b"handover 2", "began with \"handover 2\""),
            (b"\xff\x1b[2J", "\\u{1b}[2j"),
            (b"handover 1\nreleases 18", "\"releases 18\", which is not a release"),
            (b"handover 1\nlanes 16", "not 1, 32 or 64"),
            (b"handover 1\nring 0x100000000", "a number of 32 bits"),
            (b"handover 1\nopcodes NOOP", "not a claim of"),
            (b"handover 1\nports NOOP\nlanes 1", "no `releases`"),
        ] {
            let error = Claims::parse(said).unwrap_err();
            assert!(error.contains(problem), "{error}");
        }
    }
}
