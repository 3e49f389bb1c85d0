//! Looks through a signal by branch and bound, so that no pulse is too brief or too narrow to be found.

use std::array::from_fn;

use super::PULSE;
use super::interval::Interval;
use super::signal::{Region, Signal, TIME_AXIS};
use crate::data::Series;

/// Regions are cut beside their middle, so that the points that are tried share no period with a wave.
const CUT: f64 = 0.46;
/// A front that moves may fall anywhere in a step if what it brings lasts for so many steps.
const FRONT_STEPS: f64 = 100.0;

/// One signal, and the room to evaluate it in.
pub(super) struct Search<'a> {
    signal: &'a Signal,
    series: &'a [(String, Series)],
    /// The most regions that one search cuts in two.
    cuts: usize,
    values: Vec<Interval>,
}

/// What a search does with a region that it has visited.
enum Next {
    Cut,
    LeaveOut,
    Stop,
}

impl Next {
    fn stop_if(is_found: bool) -> Self {
        if is_found { Self::Stop } else { Self::Cut }
    }
}

/// The cell and the time in the middle of a `region`.
fn middle(region: &Region) -> Region {
    from_fn(|axis| if axis == TIME_AXIS { region[axis].middle() } else { region[axis].middle().floor() }.into())
}

fn is_one_cell(region: &Region) -> bool {
    region[..TIME_AXIS].iter().all(|cells| cells.width() == 0.0)
}

fn at_time(mut point: Region, time: f64) -> Region {
    point[TIME_AXIS] = time.into();
    point
}

/// The two parts of a `region` along `axis`, unless it has only one cell or one time there.
fn parts(region: &Region, axis: usize) -> Option<[Region; 2]> {
    let Interval { lower, upper } = region[axis];
    let cut = lower + CUT * (upper - lower);
    let [end, start] = if axis == TIME_AXIS { [cut; 2] } else { [cut.floor(), cut.floor() + 1.0] };
    let mut parts = [*region; 2];
    (parts[0][axis].upper, parts[1][axis].lower) = (end, start);
    (lower < start && end < upper).then_some(parts)
}

impl<'a> Search<'a> {
    pub fn new(signal: &'a Signal, series: &'a [(String, Series)], cuts: usize) -> Self {
        Self { signal, series, cuts, values: Vec::new() }
    }

    fn bounds(&mut self, region: &Region) -> Interval {
        self.signal.bounds(region, self.series, &mut self.values)
    }

    /// All the signal's cells between two `times`.
    fn whole(&self, times: [f64; 2]) -> Region {
        from_fn(|axis| self.signal.cells.get(axis).copied().unwrap_or(Interval::spanning(times)))
    }

    /// Visits regions between two `times`, the most promising first, until `visit` stops it. A region's `promise`
    /// follows from its bounds and from the `state` of the search, and it is left out unless that is above 0.
    fn explore<S>(
        &mut self,
        times: [f64; 2],
        state: &mut S,
        promise: impl Fn(&S, Interval) -> f64,
        visit: impl Fn(&mut S, &mut Self, &Region) -> Next,
    ) {
        let whole = self.whole(times);
        let mut pending = vec![(whole, self.bounds(&whole), TIME_AXIS)];
        for _ in 0..self.cuts {
            // Of equals the last is taken, which is the smallest.
            let promises = pending.iter().map(|&(_, bounds, _)| promise(state, bounds)).enumerate();
            let Some((best, _)) = promises.filter(|(_, own)| *own > 0.0).max_by(|a, b| a.1.total_cmp(&b.1)) else {
                return;
            };
            let (region, bounds, turn) = pending.remove(best);
            match visit(state, self, &region) {
                Next::Stop => return,
                Next::LeaveOut => continue,
                Next::Cut => {}
            }
            let axes = (turn..turn + region.len()).map(|axis| axis % region.len());
            for (axis, parts) in axes.filter_map(|axis| Some((axis, parts(&region, axis)?))) {
                let parts = parts.map(|part| (part, self.bounds(&part), axis + 1));
                // A front lies among these cells at all times, so a cut in time would only double the work.
                let is_useless = axis == TIME_AXIS && parts.iter().all(|part| part.1.width() >= bounds.width());
                if !is_useless || is_one_cell(&region) {
                    pending.extend(parts);
                    break;
                }
            }
        }
    }

    /// The largest size that the signal is found to have between two `times`.
    pub fn peak(&mut self, times: [f64; 2]) -> f64 {
        let mut peak = 0.0;
        let visit = |peak: &mut f64, search: &mut Self, region: &Region| {
            *peak = Some(search.bounds(&middle(region)).abs().lower)
                .filter(|own| own.is_finite())
                .map_or(*peak, |own| own.max(*peak));
            Next::Cut
        };
        self.explore(times, &mut peak, |peak, bounds| bounds.abs().upper - 2.0 * peak, visit);
        peak
    }

    /// How far the signal strays from the straight line between two `times`, over its size there or over `least_size`.
    /// The search ends at the first place where that passes `tolerance`.
    pub fn deviation(&mut self, times: [f64; 2], least_size: f64, tolerance: f64) -> f64 {
        let mut largest = 0.0;
        let visit = |largest: &mut f64, search: &mut Self, region: &Region| {
            let point = middle(region);
            let share = (point[TIME_AXIS].lower - times[0]) / (times[1] - times[0]);
            let [first, last, own] =
                [at_time(point, times[0]), at_time(point, times[1]), point].map(|at| search.bounds(&at));
            let line = first.times((1.0 - share).into()).plus(last.times(share.into()));
            let size = [first, last, own].iter().map(|value| value.abs().upper).fold(least_size, f64::max);
            let deviation = own.minus(line).abs().lower / size;
            if deviation > *largest {
                if !search.outruns_cells(point, times) && search.is_front(point, times) {
                    return if is_one_cell(region) { Next::LeaveOut } else { Next::Cut };
                }
                *largest = deviation;
            }
            Next::stop_if(*largest > tolerance)
        };
        let promise = |_: &f64, bounds: Interval| bounds.width() - tolerance * bounds.abs().lower.max(least_size);
        self.explore(times, &mut largest, promise, visit);
        largest
    }

    /// The start of one of so many `steps` of `dt` in which a pulse comes and goes. It tries so many `spans` of steps.
    pub fn pulse_within_a_step(&mut self, dt: f64, steps: f64, spans: usize) -> Option<f64> {
        let (height, mut pending) = (PULSE * self.peak([0.0, steps * dt]), vec![[0.0, steps]]);
        for _ in 0..if height > 0.0 { spans } else { 0 } {
            let [first, last] = pending.pop()?;
            let (times, halfway) = ([first * dt, last * dt], (0.5 * (first + last)).floor());
            if self.bounds(&self.whole(times)).width() <= height {
                continue;
            } else if halfway > first {
                pending.extend([[halfway, last], [first, halfway]]);
                continue;
            }
            let [start, end] = times.map(|time| self.bounds(&self.whole([time; 2])));
            let ends = Interval::spanning([start.lower, start.upper, end.lower, end.upper]);
            let beyond = |own: Interval| (own.upper - ends.upper).max(ends.lower - own.lower) - height;
            let visit = |is_found: &mut bool, search: &mut Self, region: &Region| {
                *is_found = beyond(search.bounds(&middle(region)).middle().into()) > 0.0;
                Next::stop_if(*is_found)
            };
            let mut is_found = false;
            self.explore(times, &mut is_found, |_, bounds| beyond(bounds), visit);
            if is_found {
                return Some(times[0]);
            }
        }
        None
    }

    /// Whether the signal at a `point` only rises or only falls, from well before two `times` until well after them.
    fn is_front(&mut self, point: Region, [start, end]: [f64; 2]) -> bool {
        let margin = FRONT_STEPS * (end - start);
        let times = [start - margin, start, end, end + margin];
        let mut between = |times: [f64; 2]| {
            let mut region = point;
            region[TIME_AXIS] = Interval::spanning(times);
            self.bounds(&region)
        };
        let variation: f64 = times.windows(2).map(|pair| between([pair[0], pair[1]]).width()).sum();
        variation <= 1.5 * between([times[3]; 2]).minus(between([times[0]; 2])).abs().lower
    }

    /// Whether the signal at a `point` changes more between two `times` than it would if its pattern moved by one cell.
    /// The grid resolves nothing finer, so a front need not be followed more closely.
    fn outruns_cells(&mut self, point: Region, times: [f64; 2]) -> bool {
        if !self.signal.moves() {
            return true;
        }
        let mut phases = |at: Region| {
            self.bounds(&at);
            self.signal.phases(&self.values)
        };
        let (own, ends) = (phases(point), times.map(|time| phases(at_time(point, time))));
        let beside = |axis: usize| from_fn(|other| (point[other].lower + f64::from(other == axis)).into());
        let neighbours: Vec<Vec<f64>> = (0..TIME_AXIS).map(|axis| phases(beside(axis))).collect();
        let change =
            |others: &[Vec<f64>], phase: usize| others.iter().map(|at| (at[phase] - own[phase]).abs()).sum::<f64>();
        (0..own.len()).any(|phase| change(&ends, phase) > change(&neighbours, phase))
    }
}
