//! Writing for people. Colour and progress show only on a terminal, and `NO_COLOR` turns colour off.

use std::io::Write;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use warpcall_suite::is_active;

pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const BAD: Style = AnsiColor::BrightRed.on_default().bold();
pub(crate) const DOUBTFUL: Style = AnsiColor::Yellow.on_default();

/// `text` with each [active](is_active) letter spelt out, but for line ends and tabs.
pub(crate) fn inert(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.replace("\r\n", "\n").chars() {
        match letter {
            '\n' | '\t' => shown.push(letter),
            _ if is_active(letter) => shown.extend(letter.escape_default()),
            _ => shown.push(letter),
        }
    }
    shown
}

/// Text whose only escapes are our own styles.
#[derive(Default)]
pub(crate) struct Styled(String);

impl Styled {
    pub(crate) fn new(style: Style, text: &str) -> Self {
        Self(format!("{style}{}{style:#}", inert(text)))
    }

    /// For what a renderer has made of [inert] text.
    pub(crate) fn rendered(text: String) -> Self {
        Self(text)
    }

    pub(crate) fn then(self, text: &str) -> Self {
        Self(self.0 + &inert(text))
    }

    /// A reader that has gone away must not change the exit code.
    pub(crate) fn print(&self) {
        _ = writeln!(anstream::stdout().lock(), "{}", self.0);
    }

    pub(crate) fn print_to_stderr(&self) {
        _ = writeln!(anstream::stderr().lock(), "{}", self.0);
    }
}

pub(crate) fn print(text: &str) {
    Styled::default().then(text).print();
}

pub(crate) fn print_error(message: &str) {
    Styled::new(BAD, "error").then(": ").then(message.trim_end()).print_to_stderr();
}

pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// One that is hidden until it is [shown](show_progress).
pub(crate) fn progress_bar(unit: &str) -> ProgressBar {
    let template = format!("{{elapsed:>4}} [{{bar:24}}] {{pos}}/{{len}} {unit}  {{wide_msg}}");
    let style = ProgressStyle::with_template(&template).expect("the template is valid");
    ProgressBar::hidden().with_style(style.progress_chars("=> "))
}

/// It draws only if standard error is a terminal.
pub(crate) fn show_progress(bar: &ProgressBar, length: u64) {
    bar.set_length(length);
    bar.set_draw_target(ProgressDrawTarget::stderr());
    if !bar.is_hidden() {
        // The clock keeps moving through a long schedule.
        bar.enable_steady_tick(Duration::from_millis(200));
    }
}
