//! Two sides' rates for one piece of work, and how they are taken.

use std::fmt;

use serde::Serialize;

/// How many runs of each side count. One more comes first, to warm it up.
const RUNS: usize = 5;

/// What a rate counts in a second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Unit {
    /// One after another, so that the time of one is the better figure to show.
    RoundTrips,
    Calls,
    Lines,
    Bytes,
    Schedules,
    Instructions,
}

impl Unit {
    fn show(self, rate: f64) -> String {
        let noun = match self {
            Self::RoundTrips => return format!("{:.2} us", 1e6 / rate),
            Self::Calls => " calls",
            Self::Lines => " lines",
            Self::Bytes => "B",
            Self::Schedules => " schedules",
            Self::Instructions => " instructions",
        };
        let prefixes = [(1e9, "G"), (1e6, "M"), (1e3, "k")];
        let (scale, prefix) = prefixes.into_iter().find(|it| rate >= it.0).unwrap_or((1.0, ""));
        format!("{:.2} {}/s", rate / scale, [prefix, noun].concat().trim_start())
    }
}

/// A rate that was measured several times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figure {
    /// The middle run's.
    pub median: f64,
    /// The distance between the quartiles, as a share of the median.
    pub spread: f64,
}

impl Figure {
    /// `None` if there is no rate.
    pub fn of(rates: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut rates = Vec::from_iter(rates);
        rates.sort_by(f64::total_cmp);
        let last = rates.len().checked_sub(1)?;
        let median = rates[last / 2].midpoint(rates[last.div_ceil(2)]);
        Some(Self { median, spread: (rates[last - last / 4] - rates[last / 4]) / median })
    }
}

/// One side of a comparison. Each call does the work, checks what it moved, and returns its rate.
pub type Side<'a> = &'a mut dyn FnMut() -> anyhow::Result<f64>;

/// Runs the sides in turn, so that a machine whose speed drifts favours none of them.
pub fn alternate<const N: usize>(mut sides: [Side; N]) -> anyhow::Result<[Figure; N]> {
    let mut rates = [const { Vec::new() }; N];
    for _ in 0..=RUNS {
        for (side, rates) in sides.iter_mut().zip(&mut rates) {
            rates.push(side()?);
        }
    }
    Ok(rates.map(|rates| Figure::of(rates.into_iter().skip(1)).expect("there were runs")))
}

/// A line of the results. Both figures are rates, so a ratio above 1 is in warpcall's favour.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    name: String,
    ours: f64,
    peer: f64,
    ratio: f64,
    per_second: Unit,
    ours_spread: f64,
    peer_spread: f64,
    peer_name: String,
}

impl Row {
    /// What the columns of a printed row are.
    pub fn heading() -> String {
        format!("{:<34}{:>29}{:>29} {:>8}  peer", "", "our median, spread", "the peer's", "ratio")
    }

    /// `name` is unique, and reads like a case's.
    pub fn new(name: &str, unit: Unit, ours: Figure, (peer_name, peer): (&str, Figure)) -> Self {
        Self {
            name: name.to_owned(),
            ours: ours.median,
            peer: peer.median,
            ratio: ours.median / peer.median,
            per_second: unit,
            ours_spread: ours.spread,
            peer_spread: peer.spread,
            peer_name: peer_name.to_owned(),
        }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let side = |rate, spread: f64| {
            format!("{:>24} ~{:>2.0}%", self.per_second.show(rate), 100.0 * spread)
        };
        let (ours, peer) = (side(self.ours, self.ours_spread), side(self.peer, self.peer_spread));
        let places = if self.ratio < 0.1 { 4 } else { 2 };
        write!(f, "{:<34}{ours}{peer} {:>7.places$}x  {}", self.name, self.ratio, self.peer_name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_ignores_its_outliers() {
        let figure = Figure::of([1000.0, 9.0, 10.0, 0.1, 11.0]);
        assert_eq!(figure, Some(Figure { median: 10.0, spread: 0.2 }));
        assert_eq!(Figure::of([1.0, 3.0]), Some(Figure { median: 2.0, spread: 1.0 }));
        assert_eq!(Figure::of([]), None);
    }

    #[test]
    fn the_warm_up_does_not_count_and_a_failed_check_ends_the_comparison() {
        let mut rates = [1e9, 1.0, 2.0, 3.0, 4.0, 5.0].into_iter();
        let [figure] = alternate([&mut || Ok(rates.next().unwrap())]).unwrap();
        assert_eq!(figure.median, 3.0);
        assert!(alternate([&mut || Ok(1.0), &mut || anyhow::bail!("wrong data")]).is_err());
    }

    #[test]
    fn a_shorter_round_trip_is_a_higher_ratio() {
        let figure = |median| Figure { median, spread: 0.0 };
        let row = Row::new("trip", Unit::RoundTrips, figure(2e5), ("other", figure(1e5)));
        let words = Vec::from_iter(row.to_string().split_whitespace().map(str::to_owned));
        assert_eq!(words.join(" "), "trip 5.00 us ~ 0% 10.00 us ~ 0% 2.00x other");
    }
}
