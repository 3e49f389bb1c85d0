//! The times at which a run stops to write a frame.

use super::{Frames, RunPlan};
use crate::Error;

/// The most frames that a plan may ask for before its end time.
pub(super) const MAX_FRAMES: usize = 100_000;

/// A multiple of `every` this close to the end, as a share of `every`, is the end.
const SLIVER: f64 = 1e-6;
/// Listed times this close, as a share of their size, are one.
const ROUNDING: f64 = 1e-12;

/// Rising frame times, after the start and before the end.
pub(super) type FrameTimes = Box<dyn Iterator<Item = f64> + Send>;

/// Checks that `plan` ends, and gives the times of its inner frames. `refusal` takes the key at fault.
pub(super) fn inner_times(plan: &RunPlan, refusal: impl Fn(&str, String) -> Error) -> Result<FrameTimes, Error> {
    let refuse = |key, message| Err(refusal(key, message));
    let is_time = |time: f64| time.is_finite() && time >= 0.0;
    let end = match (plan.end, plan.steps) {
        (None, None) => return refuse("time", "a run needs an `end` time or a number of `steps`".into()),
        (Some(end), _) if !is_time(end) => {
            return refuse("time.end", format!("`end` must be finite and not negative, not {end}"));
        }
        _ if plan.checkpoint == Some(0) => {
            return refuse("output.checkpoint", "`checkpoint` must be at least 1".into());
        }
        _ if plan.totals == Some(0) => return refuse("output.totals", "`totals` must be at least 1".into()),
        (end, _) => end.unwrap_or(f64::INFINITY),
    };
    let times = || -> FrameTimes {
        match plan.frames {
            Frames::Ends => Box::new(std::iter::empty()),
            Frames::Every(every) => Box::new(multiples(every).take_while(move |&time| time < end - SLIVER * every)),
            Frames::At(ref times) => {
                let mut times = times.clone();
                times.retain(|&time| time > 0.0 && time < end * (1.0 - ROUNDING));
                times.sort_by(f64::total_cmp);
                times.dedup_by(|later, earlier| *earlier >= *later * (1.0 - ROUNDING));
                Box::new(times.into_iter())
            }
        }
    };
    match &plan.frames {
        Frames::Every(every) if !is_time(*every) || *every == 0.0 => {
            refuse("output.every", format!("`every` must be finite and above zero, not {every}"))
        }
        Frames::At(listed) if !listed.iter().all(|&time| is_time(time)) => {
            refuse("output.times", "output `times` must be finite and not negative".into())
        }
        _ if end.is_finite() && times().nth(MAX_FRAMES - 2).is_some() => refuse(
            "output.every",
            format!("the run would write more than {MAX_FRAMES} frames; raise `every` or list fewer `times`"),
        ),
        _ => Ok(times()),
    }
}

/// The multiples of `interval` as the user wrote it, in decimal: the third of 0.1 is 0.3, and not the number after it.
fn multiples(interval: f64) -> impl Iterator<Item = f64> {
    let text = format!("{interval:e}");
    let (mantissa, power) = text.split_once('e').expect("a finite number has an exponent");
    let digits = mantissa.replace('.', "");
    let power = power.parse::<i32>().expect("an exponent is whole") + 1 - digits.len() as i32;
    let digits: u128 = digits.parse().expect("a positive number has at most 17 digits");
    (1..).map(move |count| format!("{}e{power}", count * digits).parse().expect("this is a number's syntax"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(_: &str, message: String) -> Error {
        Error::Input(message)
    }

    fn times(frames: Frames, end: f64) -> Result<Vec<f64>, Error> {
        Ok(inner_times(&RunPlan { end: Some(end), frames, ..RunPlan::default() }, refusal)?.collect())
    }

    #[test]
    fn no_frame_falls_a_sliver_before_the_end_at_any_scale() {
        for scale in [1.0, 1e-15, 1e9, 1.0 / 3.0] {
            for count in 1..200 {
                let end = f64::from(count) / 10.0 * scale;
                assert_eq!(times(Frames::Every(0.1 * scale), end).unwrap().len(), count as usize - 1, "{end}");
            }
            assert!(times(Frames::Every(5.0 * scale), scale).unwrap().is_empty());
        }
    }

    #[test]
    fn multiples_are_the_decimal_ones() {
        assert_eq!(times(Frames::Every(0.1), 0.45).unwrap(), [0.1, 0.2, 0.3, 0.4]);
        assert_eq!(times(Frames::Every(125.0), 300.0).unwrap(), [125.0, 250.0]);
    }

    #[test]
    fn listed_times_are_sorted_and_merged() {
        let listed = vec![0.7, 0.1 + 0.2, 0.0, 1.0, 0.3, 2.0, 1.0 - 1e-16, 1e-20];
        assert_eq!(times(Frames::At(listed), 1.0).unwrap(), [1e-20, 0.3, 0.7]);
    }

    #[test]
    fn the_frame_limit_is_exact() {
        let last = MAX_FRAMES as f64 - 1.0;
        assert_eq!(times(Frames::Every(1.0), last).unwrap().len() + 2, MAX_FRAMES);
        assert!(times(Frames::Every(1.0), last + 0.5).is_err());
    }

    #[test]
    fn impossible_plans_are_refused() {
        assert!(inner_times(&RunPlan::default(), refusal).is_err());
        for bad in [-1.0, f64::NAN, f64::INFINITY] {
            assert!(times(Frames::Ends, bad).is_err());
            assert!(times(Frames::Every(bad), 1.0).is_err());
            assert!(times(Frames::At(vec![bad]), 1.0).is_err());
        }
        assert!(times(Frames::Every(0.0), 1.0).is_err());
        assert!(times(Frames::Every(1e-300), 1.0).is_err());
    }
}
