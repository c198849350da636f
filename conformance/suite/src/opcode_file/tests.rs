use warpcall_wire::ports::{Message, Number, Step};
use warpcall_wire::ring::Data;

use super::*;

fn word<T: PartialEq>(table: &[(&'static str, T)], value: T) -> &'static str {
    table.iter().find(|(_, known)| *known == value).unwrap().0
}

fn message_text(message: Message) -> String {
    let fields = match message {
        Message::Stream(name, role) => {
            return format!("({name}: {})", word(ports::STREAM_ROLES, role));
        }
        Message::Packet(fields) => fields,
    };
    let mut words = vec!["_".to_owned(); fields.last().map_or(0, |field| field.word + 1)];
    for field in fields {
        words[field.word] = format!("{}: {}", field.name, word(ports::FIELD_ROLES, field.role));
    }
    format!("{{{}}}", words.join(", "))
}

fn steps_text(steps: &[Step]) -> String {
    let text = |step: &Step| match *step {
        Step::Client(message) => format!(" C{}", message_text(message)),
        Step::Server(message) => format!(" S{}", message_text(message)),
        Step::Choice { on, set, clear } => {
            format!(" if {on} [{}] else [{}]", steps_text(set), steps_text(clear))
        }
        Step::Repeat { first, while_set, then } => {
            format!(" repeat [{}] while {while_set} [{}]", steps_text(first), steps_text(then))
        }
        _ => panic!("the format lacks {step:?}"),
    };
    steps.iter().map(text).collect()
}

fn text(opcode: Declaration) -> String {
    let needs = |it| if it == Permission::Basic { String::new() } else { format!("needs {it}") };
    match opcode {
        Declaration::Port(it) => {
            let number = match it.number {
                Number::Libc(number) => format!("libc {number}"),
                Number::Test(number) => format!("test {number}"),
                Number::Offload(number) => format!("offload {number}"),
                Number::Fixed(number) => number.to_string(),
                other => panic!("no standard opcode is {other:?}"),
            };
            format!(
                "port {} = {number} {}{}\n",
                it.name,
                needs(it.permission),
                steps_text(it.exchange)
            )
        }
        Declaration::Ring(it) => {
            let data = match it.data {
                Data::Fixed(bytes) => &format!("fixed {bytes}"),
                data => word(ring::DATA, data),
            };
            let [offset, count] = [it.offset, it.count].map(|role| word(ring::SCALARS, role));
            format!(
                "ring {} = {} {} name: {} offset: {offset} count: {count} data: {data} data2: {} reply: {}\n",
                it.name,
                it.number,
                needs(it.permission),
                word(ring::TARGETS, it.target),
                word(ring::DATA2, it.data2),
                word(ring::REPLIES, it.reply),
            )
        }
    }
}

#[test]
fn every_standard_declaration_can_be_written_and_reads_back_equal() {
    let standard = Suite::new().opcodes();
    let file = OpcodeFile::read(&standard.iter().copied().map(text).collect::<String>()).unwrap();
    assert_eq!(file.opcodes(), standard);
}

#[test]
fn a_file_reads_the_same_however_it_was_typed() {
    let read = |text| OpcodeFile::parse(text).unwrap().opcodes();
    let clean = read("port A = 36864 needs host-calls C{x: value, _, h: new-handle} S(y: bytes)");
    for typed in [
        "\u{FEFF}Format:1\r\n\r\n# é\r\n PORT a=0X9000 NEEDS Host_Calls\r\n\tc { X , _ , H : New_Handle , }\r\ns(Y)  ",
        "format: 1\rport A = 36_864 # why\rneeds\u{A0}host-calls C{x,_,h:new-handle}S(y)\r",
    ] {
        assert_eq!(read(typed), clean, "{typed:?}");
    }
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let port = |rest: &str| format!("port A = 0x9000\nC{{x}} C(b) S{{y}}\n{rest}");
    let many = |index| format!("ring A{index} = {}\n", 1000 + index);
    for (text, problem) in [
        ("# nothing".to_owned(), "it declares no opcode"),
        ("format: 2\n@".to_owned(), "line 1: it has format 2, and this version reads format 1"),
        ("llvm: 18".to_owned(), "line 1: LLVM 18 is not one of 19 to 23"),
        ("ring A = 1000 data: fixed 65536".to_owned(), "line 1: 65536 does not fit in 16 bits"),
        ("port A = 0x9000 C{} S{h: new-handle} expect h = 8".to_owned(), "`h` is a handle"),
        ("port A = 0x9000 C{h: handle} S{y} expect y = h".to_owned(), "`h` is a handle"),
        ("port A = 010 C{}".to_owned(), "line 1: `010` would be octal"),
        ("port A = 0x100000000 C{}".to_owned(), "does not fit in 32 bits"),
        ("port A = 0x9000\nS{}".to_owned(), "line 1: the declaration of A is wrong: an exchange"),
        ("port A = 0x9000 needs net C{}".to_owned(), "\"net\" is no permission"),
        ("port Fseek = 0x9000 C{}".to_owned(), "the name FSEEK is taken by the standard FSEEK"),
        ("port A = libc 1 C{}".to_owned(), "line 1: A has the number of the standard EXIT"),
        ("port A = 1 C{}".to_owned(), "in LLVM 19, A has the number of the standard EXIT"),
        ("llvm: 19 port A = 0x10000 C{}".to_owned(), "no release has room for A's number"),
        ("ring A = 1".to_owned(), "A has the number of the standard READ"),
        ("ring A = 999 data: result data: none".to_owned(), "A has `data` twice"),
        (port("port a = 0x9001 C{}"), "line 3: the name A is taken by A of line 1"),
        (port("port B = 36864 C{}"), "line 3: B has the number of A of line 1"),
        (port("S{z: bytes}"), "line 3: `bytes` is no field's role; there are value, int"),
        (port("S{z"), "line 3: expected `,` or `}`, and found the end of the file"),
        (port("S{z, z}"), "line 3: the packet has `z` twice"),
        (port("S{_,_,_,_,_,_,_,_,z}"), "`z` lies past the packet's eight words"),
        (port("if z [S{}]"), "the condition `z` is not a field that is sure to come first"),
        (port("\u{1b}"), "line 3: '\\u{1b}' means nothing here"),
        (port("expect x = 1"), "line 3: the server has no `x`; it has y"),
        (port("expect y = b"), "line 3: `y` is a number, not bytes"),
        (port("expect y = b + 1"), "take numbers, not bytes"),
        (port("example b = \"a -> y = 1"), "line 3: a string must end on its line"),
        (port(&"if x [".repeat(9999)), "line 3: brackets may nest 16 deep"),
        (port(&format!("expect y = 1{}", "+1".repeat(9999))), "a formula may have 64 terms"),
        (port(&"C{}".repeat(300)), "an exchange may have 256 steps"),
        ((0..300).map(many).collect(), "line 257: a file may have 256 opcodes"),
        (" ".repeat(300_000), "more than 262144 bytes"),
    ] {
        let error = OpcodeFile::parse(&text).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
    assert!(OpcodeFile::parse("llvm: 22, 23 port A = 1 C{} ring A = 999").is_ok());
}

#[test]
fn unusual_declarations_have_cases_at_every_seed() {
    let text = "port SENDS_NEW = 0x9000 C{it: new-address}
        port OPENS = 0x9001 C{} S{it: new-handle}
        port MAPS = 0x9002 C{it: handle} S{at: new-address}
        port TWO_ROLES = 0x9003 C{a} C{a: address} C(a)";
    for case in OpcodeFile::parse(text).unwrap().cases() {
        for seed in 0..3 {
            let workload = case.drawn().unwrap().workload(seed);
            let built = case.making(&workload).and_then(|case| case.body(None));
            assert_eq!(built.err(), None, "{case:?}");
        }
    }
}
