//! JUnit's XML: a test suite for each suite and device.

use std::collections::BTreeMap;
use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::{Case, Document, Status};
use crate::terminal::inert;

type Xml = Writer<Vec<u8>>;

fn element<'a>(
    xml: &'a mut Xml,
    name: &'a str,
    attributes: &[(&str, &str)],
) -> quick_xml::ElementWriter<'a, Vec<u8>> {
    let add = |element: quick_xml::ElementWriter<'a, _>, &(key, value): &(&str, &str)| {
        element.with_attribute((key, &*inert(value)))
    };
    attributes.iter().fold(xml.create_element(name), add)
}

fn write_verdict(xml: &mut Xml, case: &Case) -> io::Result<()> {
    let reason = match (case.status, &case.finding) {
        (Status::Fail, Some(finding)) => {
            let diagnostic = case.diagnostic("warpcall").map(|it| it.plain());
            let story = finding.shrunk.iter().flat_map(|shrunk| (1..).zip(&shrunk.story));
            let story: String =
                story.map(|(number, step)| format!("\n{number:4}. {step}")).collect();
            let summary = finding.message.lines().next().unwrap_or_default();
            let text = inert(&format!("{}\n{story}", diagnostic.unwrap_or_default()));
            let failure = element(xml, "failure", &[("type", &finding.kind), ("message", summary)]);
            return failure.write_text_content(BytesText::new(text.trim_end())).map(drop);
        }
        (Status::Fail, None) => return element(xml, "failure", &[]).write_empty().map(drop),
        (Status::Known, _) => format!("known: {}", case.expected_to_fail.as_deref().unwrap_or("")),
        _ => case.skip_reason.clone().unwrap_or_default(),
    };
    element(xml, "skipped", &[("message", &reason)]).write_empty().map(drop)
}

fn write_suite(xml: &mut Xml, name: &str, cases: &[&Case]) -> io::Result<()> {
    let count =
        |of: &[Status]| cases.iter().filter(|it| of.contains(&it.status)).count().to_string();
    let [tests, failures, skipped] =
        [&Status::ALL[..], &[Status::Fail], &[Status::Known, Status::Skip]].map(count);
    let attributes = [
        ("name", name),
        ("tests", &tests),
        ("failures", &failures),
        ("errors", "0"),
        ("skipped", &skipped),
    ];
    let write_case = |xml: &mut Xml, case: &Case| {
        let test = element(xml, "testcase", &[("classname", name), ("name", &case.name)]);
        match case.status {
            Status::Pass => test.write_empty().map(drop),
            _ => test.write_inner_content(|xml| write_verdict(xml, case)).map(drop),
        }
    };
    let suite = element(xml, "testsuite", &attributes);
    suite.write_inner_content(|xml| cases.iter().try_for_each(|it| write_case(xml, it))).map(drop)
}

/// Its cases are only skipped, which a CI system would take for success.
fn write_interruption(xml: &mut Xml, venue: &str) -> io::Result<()> {
    let attributes = [("name", venue), ("tests", "1"), ("failures", "0"), ("errors", "1")];
    let write_case = |xml: &mut Xml| {
        let test = element(xml, "testcase", &[("classname", venue), ("name", "the whole run")]);
        let error = [("message", "it was interrupted")];
        test.write_inner_content(|xml| element(xml, "error", &error).write_empty().map(drop))
            .map(drop)
    };
    element(xml, "testsuite", &attributes).write_inner_content(write_case).map(drop)
}

fn write_run(xml: &mut Xml, run: &Document) -> io::Result<()> {
    let mut suites = BTreeMap::<_, Vec<_>>::new();
    for case in &run.cases {
        suites.entry(run.suite_of(case)).or_default().push(case);
    }
    for (suite, cases) in suites {
        write_suite(xml, &format!("{suite} on {}", run.column()), &cases)?;
    }
    if run.interrupted { write_interruption(xml, &run.column()) } else { Ok(()) }
}

pub(super) fn render(runs: &[Document]) -> anyhow::Result<String> {
    let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    element(&mut xml, "testsuites", &[("name", "warpcall")])
        .write_inner_content(|xml| runs.iter().try_for_each(|run| write_run(xml, run)))?;
    Ok(String::from_utf8(xml.into_inner())? + "\n")
}
