//! What an image says about a kernel: its names, and what it takes.

use std::fmt;

use cpp_demangle::{DemangleOptions, Symbol};
use warpcall_cuda::{ClientType, PortClientArgument, RingClientArgument};
use warpcall_ptx::{Entry, Parameter};

use crate::{Error, Image, llvm};

/// A short mangled name can stand for an enormous one.
const DEMANGLED_BYTES_MAX: usize = 16 << 10;

/// One of the headers' two clients.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Client {
    Ring,
    Ports,
}

impl Client {
    pub(crate) fn description(self) -> ClientType {
        match self {
            Self::Ring => RingClientArgument::TYPE,
            Self::Ports => PortClientArgument::TYPE,
        }
    }
}

/// A parameter, with what C++ calls it if that is known.
pub(crate) struct Slot {
    pub(crate) parameter: Parameter,
    pub(crate) source_type: Option<String>,
    pub(crate) client: Option<Client>,
}

pub(crate) struct Signature {
    pub(crate) entry: Entry,
    pub(crate) name: String,
    pub(crate) slots: Vec<Slot>,
}

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > DEMANGLED_BYTES_MAX { Err(fmt::Error) } else { Ok(()) }
    }
}

/// A kernel's name as C++ has it, and its parameters in their parentheses if the name holds them.
fn demangle(symbol: &str) -> (String, String) {
    let parts = || {
        let parsed = Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"))?;
        let render = |options: DemangleOptions| {
            let mut text = Bounded(String::new());
            parsed.structured_demangle(&mut text, &options.no_return_type()).ok().map(|()| text.0)
        };
        let name = render(DemangleOptions::new().no_params())?;
        let parameters = render(DemangleOptions::new())?.strip_prefix(&name)?.to_owned();
        Some((name, parameters))
    };
    parts().unwrap_or_else(|| (symbol.to_owned(), String::new()))
}

/// The pieces of `text` between separators that are outside all brackets.
fn split_outside_brackets(text: &str, separator: char) -> Vec<&str> {
    let mut depth = 0;
    let is_boundary = |letter| {
        let is_boundary = depth == 0 && letter == separator;
        depth += i32::from(matches!(letter, '(' | '<' | '[' | '{'));
        depth -= i32::from(matches!(letter, ')' | '>' | ']' | '}'));
        is_boundary
    };
    text.split(is_boundary).map(str::trim).collect()
}

/// What a user may call a kernel, from the most exact way to the least.
fn spellings(symbol: &str) -> [String; 6] {
    let (name, parameters) = demangle(symbol);
    let unqualified = |name: &str| split_outside_brackets(name, ':').pop().unwrap_or("").to_owned();
    let own = unqualified(&name);
    let bare = own.split('<').next().unwrap_or("").to_owned();
    let template = format!("{}{bare}", name.strip_suffix(&own).unwrap_or(""));
    [symbol.to_owned(), format!("{name}{parameters}"), name, own, template, bare]
}

fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}

fn list(entries: &[&Entry]) -> String {
    let line = |entry: &&Entry| match demangle(&entry.name) {
        (name, _) if name == entry.name => format!("\n  {name}"),
        (name, parameters) => format!("\n  {name}{parameters}  ({})", entry.name),
    };
    entries.iter().map(line).collect()
}

fn select<'a>(
    image: &'a Image,
    wanted: Option<&str>,
    hosts: &[Signature],
) -> Result<&'a Entry, Error> {
    let (mut entries, file) = (Vec::from_iter(image.ptx()?.module.entries()), image.path.display());
    if wanted.is_none() {
        entries.retain(|entry| !llvm::is_generated(&entry.name));
        entries.retain(|entry| hosts.iter().all(|host| host.entry.name != entry.name));
    }
    let wanted = match (&entries[..], wanted) {
        ([], _) if !hosts.is_empty() => {
            return Err(Error(format!(
                "{file} has no kernel besides the host's. Name one with --kernel."
            )));
        }
        ([], _) => return Err(Error(format!("{file} has no kernel"))),
        ([only], None) => return Ok(only),
        (_, None) => {
            let list = list(&entries);
            return Err(Error(format!("{file} has several kernels. Choose with --kernel:{list}")));
        }
        (_, Some(wanted)) => wanted,
    };
    let typed = without_spaces(wanted.strip_prefix("void ").unwrap_or(wanted));
    let exactness = |entry: &&Entry| {
        spellings(&entry.name).iter().position(|spelling| without_spaces(spelling) == typed)
    };
    let Some(best) = entries.iter().filter_map(exactness).min() else {
        return Err(Error(format!("{file} has no kernel {wanted:?}. It has:{}", list(&entries))));
    };
    match Vec::from_iter(entries.into_iter().filter(|entry| exactness(entry) == Some(best)))[..] {
        [only] => Ok(only),
        ref several => Err(Error(format!("{wanted:?} names several kernels:{}", list(several)))),
    }
}

impl Signature {
    /// That of the kernel which is called `wanted`, or of the only one besides the `hosts`.
    pub(crate) fn find(image: &Image, wanted: Option<&str>, hosts: &[Self]) -> Result<Self, Error> {
        let (entry, ptx) = (select(image, wanted, hosts)?.clone(), &image.ptx()?.text);
        let (name, parameters) = demangle(&entry.name);
        let inside = parameters.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let types = inside.map(|inside| split_outside_brackets(inside, ','));
        let types = types.filter(|types| types.len() == entry.parameters.len());
        let slot = |(index, parameter): (usize, &Parameter)| {
            let source_type = types.as_ref().map(|types| types[index].to_owned());
            let is_of = |client: &Client| {
                let expected = client.description();
                (parameter.bytes, parameter.alignment) == (expected.bytes, expected.alignment)
                    && match &source_type {
                        Some(known) => known == expected.name,
                        None => ptx.contains(expected.marker),
                    }
            };
            let client = [Client::Ring, Client::Ports].into_iter().find(is_of);
            Slot { parameter: parameter.clone(), source_type, client }
        };
        let slots = entry.parameters.iter().enumerate().map(slot).collect();
        Ok(Self { entry, name, slots })
    }

    /// A host kernel may leave out the `kernel`'s last parameters.
    pub(crate) fn check_takes_the_same_as(&self, kernel: &Self) -> Result<(), Error> {
        let sizes = |it: &Self| Vec::from_iter(it.slots.iter().map(|slot| slot.parameter.bytes));
        if sizes(kernel).starts_with(&sizes(self)) {
            return Ok(());
        }
        Err(self.refuse(
            kernel.refuse("a host kernel gets the kernel's arguments, and they do not fit it"),
        ))
    }

    /// `problem`, and then the parameters.
    pub(crate) fn refuse(&self, problem: impl fmt::Display) -> Error {
        let slots = self.slots.iter().enumerate();
        let lines: String = slots.map(|(index, slot)| format!("\n  {index}: {slot}")).collect();
        let heading = if lines.is_empty() { "no parameters." } else { "these parameters:" };
        Error(format!("{problem}\n{} has {heading}{lines}", self.name))
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Parameter { name, element, is_array, bytes, .. } = &self.parameter;
        match (self.client, is_array) {
            (Some(client), _) => {
                return write!(f, "{}, which needs no --arg ({name})", client.description().name);
            }
            (None, true) => write!(f, "a struct of {bytes} bytes")?,
            (None, false) => write!(f, "{element}")?,
        }
        match &self.source_type {
            Some(source_type) => write!(f, " ({source_type})"),
            None => write!(f, " ({name})"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_in_a_namespace_has_six_names() {
        let expected = [
            "_ZN3lib4scanINS_4PairIifEEEEvPT_i",
            "lib::scan<lib::Pair<int,float>>(lib::Pair<int,float>*,int)",
            "lib::scan<lib::Pair<int,float>>",
            "scan<lib::Pair<int,float>>",
            "lib::scan",
            "scan",
        ];
        assert_eq!(spellings(expected[0]).map(|it| without_spaces(&it)), expected);
    }

    #[test]
    fn a_name_that_is_not_mangled_stays() {
        for name in ["f", "i", "_Z", "_Z99x", "scan"] {
            assert_eq!(demangle(name), (name.to_owned(), String::new()));
        }
    }

    #[test]
    fn a_name_that_doubles_36_times_stays_mangled() {
        let digits = ('0'..='9').chain('A'..='Z');
        let doublings: String = digits.map(|it| format!("S_IS{it}_S{it}_E")).collect();
        let name = format!("_Z1k1PIiiE{doublings}");
        assert_eq!(demangle(&name).0, name);
    }
}
