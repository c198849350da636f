//! The ways in which a failing run's requests might be made simpler, boldest first.

use warpcall_sim::removals;
use warpcall_wire::ports::Release;
use warpcall_world::LaneMask;

use super::Subject;
use crate::case::WarpCut;
use crate::fuzz::workload::{Call, Datum, Temper, Wire, Workload};

/// It applies to the subject that it was listed for. They are listed far more often than applied, so
/// none holds a copy.
pub(super) type Edit<T> = Box<dyn Fn(&mut T)>;

struct Edits<T>(Vec<Edit<T>>);

impl<T: 'static> Edits<T> {
    fn add(&mut self, edit: impl Fn(&mut T) + 'static) {
        self.0.push(Box::new(edit));
    }

    /// Adds the removals from a list of `length` items that leave at least `least`.
    fn thin<I>(
        &mut self,
        length: usize,
        least: usize,
        list: impl Fn(&mut T) -> &mut Vec<I> + Copy + 'static,
    ) {
        for range in removals(length).into_iter().filter(|range| length - range.len() >= least) {
            self.add(move |whole| drop(list(whole).drain(range.clone())));
        }
    }

    /// The same for bytes, of which only the ends are trimmed and then all made alike.
    fn trim(
        &mut self,
        bytes: &[u8],
        place: impl Fn(&mut T) -> Option<&mut Vec<u8>> + Copy + 'static,
    ) {
        let length = bytes.len();
        for size in (0..usize::BITS).map(|shift| length >> shift).take_while(|&size| size > 0) {
            for range in [length - size..length, 0..size] {
                self.add(move |whole| {
                    place(whole).into_iter().for_each(|bytes| drop(bytes.drain(range.clone())))
                });
            }
        }
        if bytes.iter().any(|&byte| byte != b'a') {
            self.add(move |whole| place(whole).into_iter().for_each(|bytes| bytes.fill(b'a')));
        }
    }
}

fn of_cut(cut: &[WarpCut]) -> Vec<Edit<Vec<WarpCut>>> {
    let mut edits = Edits::<Vec<WarpCut>>(Vec::new());
    edits.thin(cut.len(), 1, |cut| cut);
    for (index, warp) in cut.iter().enumerate() {
        edits.thin(warp.actions.len(), 1, move |cut| &mut cut[index].actions);
        for lanes in [1, 2, 4, warp.lanes / 2, warp.lanes - 1]
            .into_iter()
            .filter(|lanes| (1..warp.lanes).contains(lanes))
        {
            edits.add(move |cut| cut[index].lanes = lanes);
        }
    }
    edits.0
}

/// Numbers nearer to zero, in the order of a binary search.
fn smaller(number: i64) -> impl Iterator<Item = i64> {
    let steps = (1..63).map(move |shift| number / (1 << shift)).take_while(|&step| step != 0);
    let shorter = [1, -1, number % (1 << 8), number % (1 << 32)].into_iter();
    let candidates = shorter.chain(steps.map(move |step| number - step));
    candidates.filter(move |candidate| candidate.unsigned_abs() < number.unsigned_abs())
}

fn simplify_call(edits: &mut Edits<Workload>, call: &Call, (warp, index): (usize, usize)) {
    edits.thin(call.lanes.len(), 1, move |workload| &mut workload.warps[warp][index].lanes);
    if call.converged {
        edits.add(move |workload| workload.warps[warp][index].converged = false);
    }
    for (rank, lane) in call.lanes.iter().enumerate() {
        edits.thin(lane.values.len(), 0, move |workload| {
            &mut workload.warps[warp][index].lanes[rank].values
        });
        for (field, (_, datum)) in lane.values.iter().enumerate() {
            let replace = move |simpler: Datum| {
                move |workload: &mut Workload| {
                    workload.warps[warp][index].lanes[rank].values[field].1 = simpler.clone()
                }
            };
            match datum {
                Datum::Int(number) => {
                    smaller(*number).for_each(|number| edits.add(replace(Datum::Int(number))))
                }
                Datum::Held { held: 1.. } => edits.add(replace(Datum::Held { held: 0 })),
                Datum::Held { .. } => {}
                Datum::Bytes(bytes) => edits.trim(bytes, move |workload| {
                    match &mut workload.warps[warp][index].lanes[rank].values[field].1 {
                        Datum::Bytes(bytes) => Some(bytes),
                        _ => None,
                    }
                }),
            }
        }
    }
}

/// Renumbers the lanes that a warp uses from 0, alike in all its calls so that each keeps its handles.
fn pack_lanes(calls: &mut [Call]) {
    let used: LaneMask = calls.iter().flat_map(|call| &call.lanes).map(|lane| lane.lane).collect();
    calls
        .iter_mut()
        .flat_map(|call| &mut call.lanes)
        .for_each(|lane| lane.lane = used.rank(lane.lane));
}

fn of_workload(workload: &Workload) -> Vec<Edit<Workload>> {
    let mut edits = Edits::<Workload>(Vec::new());
    edits.thin(workload.warps.len(), 1, |workload| &mut workload.warps);
    for (warp, calls) in workload.warps.iter().enumerate() {
        edits.thin(calls.len(), 0, move |workload| &mut workload.warps[warp]);
    }
    // Without any, the run would be judged by other rules.
    edits.thin(workload.scribbles.len(), 1, |workload| &mut workload.scribbles);
    for (warp, calls) in workload.warps.iter().enumerate() {
        calls
            .iter()
            .enumerate()
            .for_each(|(index, call)| simplify_call(&mut edits, call, (warp, index)));
        edits.add(move |workload| pack_lanes(&mut workload.warps[warp]));
    }
    for (index, scribble) in workload.scribbles.iter().enumerate() {
        for delay in
            [0].into_iter().chain(smaller(scribble.delay.into())).filter(|&delay| delay >= 0)
        {
            edits.add(move |workload| workload.scribbles[index].delay = delay as u16);
        }
        edits.trim(&scribble.bytes, move |workload| Some(&mut workload.scribbles[index].bytes));
    }
    edits.add(|workload| workload.server = Temper::Generous);
    edits.add(|workload| {
        if let Wire::Ports { llvm, lanes, .. } = &mut workload.wire {
            (*llvm, *lanes) = (Release::Llvm23.version(), 32);
        }
    });
    edits.add(|workload| match &mut workload.wire {
        Wire::Ring { first_ticket, .. } => *first_ticket = 0,
        Wire::Ports { ports, .. } => *ports = 1,
    });
    edits.0
}

impl Subject {
    /// The subjects that one edit makes of this one, from edit number `first` on.
    pub(crate) fn simpler(&self, first: usize) -> Box<dyn Iterator<Item = Self>> {
        fn apply<T: Clone + 'static>(
            whole: T,
            edits: Vec<Edit<T>>,
            first: usize,
        ) -> impl Iterator<Item = T> {
            edits.into_iter().skip(first).map(move |edit| {
                let mut edited = whole.clone();
                edit(&mut edited);
                edited
            })
        }
        match self.clone() {
            Self::Case { cut: None, .. } => Box::new(std::iter::empty()),
            Self::Case { name, cut: Some(cut) } => {
                let edits = of_cut(&cut);
                Box::new(
                    apply(cut, edits, first)
                        .map(move |cut| Self::Case { name: name.clone(), cut: Some(cut) }),
                )
            }
            Self::Generated(workload) => {
                let edits = of_workload(&workload);
                Box::new(apply(workload, edits, first).map(Self::Generated))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_shrink_to_their_boundary() {
        for (mut number, boundary) in [(i64::MAX, 1_000_003), (i64::MIN, -77), (9, 8)] {
            while let Some(next) = smaller(number).find(|next| next / boundary >= 1) {
                number = next;
            }
            assert_eq!(number, boundary);
        }
    }
}
