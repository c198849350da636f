//! Declarations of variables and parameters, and initialisers.

use super::Parsed;
use super::parser::{NESTING_MAX, Parser, quoted};
use super::token::Kind;
use super::tree::{Initial, Number, Variable};
use crate::types::{Space, Type};

/// No GPU addresses more, and sums of such sizes are far from overflowing.
const VARIABLE_BYTES_LOG_MAX: u32 = 48;

/// What all the names of one declaration share.
#[derive(Clone, Copy)]
struct Shared {
    space: Space,
    is_extern: bool,
    is_managed: bool,
    alignment: Option<u32>,
    element: Type,
    is_opaque: bool,
    vector: u32,
}

/// One level of an initialiser's braces.
#[derive(Clone, Copy)]
struct Level {
    length: u64,
    /// How many scalars each item stands for.
    stride: u64,
}

impl<'a> Parser<'a> {
    pub(super) fn starts_variable(&self) -> bool {
        space_named(self.current.text).is_some() || self.is(".align")
    }

    /// A whole declaration, from after its linkage.
    pub(super) fn variables(&mut self, is_extern: bool) -> Parsed<Vec<Variable<'a>>> {
        let shared = self.qualifiers(is_extern)?;
        let variables = self.separated(|parser| parser.declarator(shared))?;
        self.expect(";").map(|()| variables)
    }

    pub(super) fn parameter(&mut self) -> Parsed<Variable<'a>> {
        if !self.is(".param") && !self.is(".reg") {
            return Err(self.expected("`.param` or `.reg`"));
        }
        let shared = self.qualifiers(false)?;
        self.declarator(shared)
    }

    fn qualifiers(&mut self, is_extern: bool) -> Parsed<Shared> {
        let mut alignment = self.alignment()?;
        let space = space_named(self.current.text).ok_or_else(|| self.expected("a state space"))?;
        self.advance();
        let mut is_managed = false;
        while self.is(".align") || self.is(".attribute") {
            alignment = self.alignment()?.max(alignment);
            is_managed |= self.attributes()?.contains(&".managed");
        }
        let vectors = [(".v2", 2), (".v4", 4), (".v8", 8)];
        let vector = vectors.into_iter().find(|(name, _)| self.eat(name)).map_or(1, |it| it.1);
        let is_opaque = matches!(self.current.text, ".texref" | ".samplerref" | ".surfref");
        let element = match self.current.text.strip_prefix('.').and_then(Type::named) {
            Some(element) => element,
            None if is_opaque => Type::B64,
            None => return Err(self.expected("a type such as `.b32`")),
        };
        self.advance();
        if element == Type::Pred && space != Space::Register {
            return Err(self.mistake("only a register can be a `.pred`"));
        }
        if self.eat(".ptr") {
            if space_named(self.current.text).is_some() {
                self.advance();
            }
            self.alignment()?;
        }
        alignment = alignment.or(self.alignment()?);
        Ok(Shared { space, is_extern, is_managed, alignment, element, is_opaque, vector })
    }

    fn alignment(&mut self) -> Parsed<Option<u32>> {
        if !self.eat(".align") {
            return Ok(None);
        }
        match self.count("an alignment")? {
            bytes if bytes.is_power_of_two() => Ok(Some(bytes)),
            bytes => Err(self.mistake(format!("the alignment {bytes} is not a power of two"))),
        }
    }

    /// The names in an `.attribute(...)`, if one is next. They say how the host may reach a thing.
    pub(super) fn attributes(&mut self) -> Parsed<Vec<&'a str>> {
        if !self.eat(".attribute") {
            return Ok(Vec::new());
        }
        self.expect("(")?;
        self.list_until(")", |parser| {
            let name = parser.take(Kind::Dotted, "an attribute such as `.managed`")?;
            if parser.eat("(") {
                parser.list_until(")", Self::integer)?;
            }
            Ok(name)
        })
    }

    fn declarator(&mut self, shared: Shared) -> Parsed<Variable<'a>> {
        let Shared { space, is_extern, is_managed, alignment, element, is_opaque, vector } = shared;
        let name = self.take(Kind::Word, "a name")?;
        let line = self.previous.line;
        let numbered = self.numbered()?;
        let dimensions = self.dimensions()?;
        let (mut levels, scalars) = self.levels(name, shared, &dimensions)?;
        let mut length = (!dimensions.is_empty()).then_some(scalars / u64::from(vector));
        let mut initialiser = Vec::new();
        if self.eat("=") {
            if !matches!(space, Space::Global | Space::Constant) || is_extern {
                let cause = "only a `.global` or `.const` definition can have an initialiser";
                return Err(self.mistake(cause));
            }
            if is_opaque {
                self.opaque_initialiser()?;
            } else if dimensions.first() == Some(&0) {
                let row_bytes = levels[0].stride * u64::from(element.bytes());
                levels[0].length = (1 << VARIABLE_BYTES_LOG_MAX) / row_bytes;
                let rows = self.initialiser(&levels, 0, &mut initialiser)?;
                length = Some(rows * levels[0].stride / u64::from(vector));
            } else {
                self.initialiser(&levels, 0, &mut initialiser)?;
            }
        }
        Ok(Variable {
            line,
            name,
            space,
            is_extern,
            is_managed,
            alignment,
            element,
            vector,
            length,
            numbered,
            initialiser,
        })
    }

    /// The `<5>` that may follow a name.
    pub(super) fn numbered(&mut self) -> Parsed<Option<u32>> {
        if !self.eat("<") {
            return Ok(None);
        }
        let count = self.count("a count")?;
        self.expect(">").map(|()| Some(count))
    }

    /// One that is left out is 0.
    fn dimensions(&mut self) -> Parsed<Vec<u64>> {
        let mut dimensions = Vec::new();
        while self.eat("[") {
            let length = if self.is("]") { 0 } else { self.integer()? };
            if length == 0 && !dimensions.is_empty() {
                return Err(self.mistake("only an array's first dimension can be left out or 0"));
            }
            if dimensions.len() == NESTING_MAX {
                let cause = format!("an array has more dimensions than the limit of {NESTING_MAX}");
                return Err(self.mistake(cause));
            }
            dimensions.push(length);
            self.expect("]")?;
        }
        Ok(dimensions)
    }

    /// From the outermost in, and the number of scalars.
    fn levels(&self, name: &str, shared: Shared, dimensions: &[u64]) -> Parsed<(Vec<Level>, u64)> {
        let scalars_max = (1 << VARIABLE_BYTES_LOG_MAX) / u64::from(shared.element.bytes());
        let vector = (shared.vector > 1).then_some(shared.vector.into());
        let (mut levels, mut scalars) = (Vec::new(), 1_u64);
        for length in dimensions.iter().copied().chain(vector).rev() {
            levels.insert(0, Level { length, stride: scalars });
            scalars = scalars.saturating_mul(length);
            if scalars > scalars_max {
                let limit = format!("the limit of 2^{VARIABLE_BYTES_LOG_MAX} bytes");
                return Err(self.mistake(format!("{} is larger than {limit}", quoted(name))));
            }
        }
        Ok((levels, scalars))
    }

    /// Returns how many items the outermost braces hold.
    fn initialiser(
        &mut self,
        levels: &[Level],
        first: u64,
        values: &mut Vec<(u64, Initial<'a>)>,
    ) -> Parsed<u64> {
        let Some((&Level { length, stride }, inner)) = levels.split_first() else {
            values.push((first, self.initial()?));
            return Ok(1);
        };
        self.expect("{")?;
        let mut count = 0;
        self.list_until("}", |parser| {
            if count == length {
                let cause = format!("the initialiser has more than the {length} elements that fit");
                return Err(parser.mistake(cause));
            }
            let first = first + count * stride;
            count += 1;
            parser.nested(|parser| parser.initialiser(inner, first, values)).map(drop)
        })?;
        Ok(count)
    }

    fn initial(&mut self) -> Parsed<Initial<'a>> {
        if self.current.kind != Kind::Number || self.peek().text != "(" {
            return self.unmasked_initial();
        }
        let mask = self.integer()?;
        let Some(byte) = (0..8).find(|byte| mask == 0xff << (8 * byte)) else {
            return Err(self.mistake(format!("the mask {mask:#x} does not select one whole byte")));
        };
        self.advance();
        let value = match self.unmasked_initial()? {
            Initial::Address { name, offset, .. } => {
                Initial::Address { name, offset, byte: Some(byte) }
            }
            Initial::Number(Number::Integer(bits)) => {
                Initial::Number(Number::Integer((bits & mask) >> (8 * byte)))
            }
            Initial::Number(_) => return Err(self.mistake("a mask needs an integer or an address")),
        };
        self.expect(")").map(|()| value)
    }

    fn unmasked_initial(&mut self) -> Parsed<Initial<'a>> {
        if self.starts_constant() {
            return self.constant().map(Initial::Number);
        }
        let mut name = self.take(Kind::Word, "a constant or an address")?;
        if name == "generic" && self.eat("(") {
            name = self.take(Kind::Word, "a variable's name")?;
            self.expect(")")?;
        }
        Ok(Initial::Address { name, offset: self.offset()?, byte: None })
    }

    /// `{ filter_mode = nearest }`, which only texture instructions would heed.
    fn opaque_initialiser(&mut self) -> Parsed<()> {
        self.expect("{")?;
        let property = |parser: &mut Self| {
            parser.take(Kind::Word, "a property's name")?;
            parser.expect("=")?;
            parser.unmasked_initial()
        };
        self.list_until("}", property).map(drop)
    }
}

fn space_named(directive: &str) -> Option<Space> {
    Some(match directive {
        ".reg" => Space::Register,
        ".global" => Space::Global,
        ".shared" => Space::Shared,
        ".local" => Space::Local,
        ".const" => Space::Constant,
        ".param" => Space::Parameter,
        _ => return None,
    })
}
