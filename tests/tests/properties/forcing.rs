//! Sources, and pulses whose integral is known. `S` is the time over that of the run.

use std::path::Path;

use crate::draw::Draw;
use crate::frame::Frame;
use crate::systems::{Kind, System};

/// The definition of `P`, a pulse whose integral over `S` is 1, and whether it is a series, which is written to `file`.
pub fn pulse(draw: &mut Draw, end: f64, file: &Path) -> (String, bool) {
    let (centre, width) = (draw.between(0.35, 0.65), draw.decades(1e-5, 0.08));
    let s = format!("((S - {centre})/{width:e})");
    let formula = match draw.one_of(&[0, 1, 2, 3, 4, 4]) {
        0 => format!("exp(-{s}^2)/sqrt(pi)"),
        1 => format!("if(abs({s}) < 0.5, 1, 0)"),
        2 => format!("if(-2 < {s} and {s} < 2, sin(pi*{s})^2/2, 0)"),
        3 => format!("0.75*max(0, 1 - {s}^2)"),
        _ => {
            // With zeros at both ends, the integral is the sum of the values times their spacing.
            let count = draw.one_of(&[1, 3, 20]);
            let values: Vec<f64> = (0..count).map(|_| draw.between(0.1, 1.0)).collect();
            let (gap, sum) = (width / count as f64, values.iter().sum::<f64>());
            let rows = (0..).zip([&[0.0], &values[..], &[0.0]].concat());
            let rows = rows
                .map(|(row, value)| format!("{:e} {:e}\n", end * (centre + gap * f64::from(row)), value / sum / gap));
            std::fs::write(file, format!("0 0\n{}{end:e} 0\n", rows.collect::<String>())).unwrap();
            return (format!("define.P = {{ file = {:?} }}\n", file.display().to_string()), true);
        }
    };
    (format!("define.P = '{formula}/{width:e}'\n"), false)
}

/// A rate for each variable that follows the state, and acts up to some tens of times in a run that lasts until `end`.
/// One that `is_passive` adds no energy and no mass, and leaves a state at rest alone.
pub fn source(draw: &mut Draw, kind: Kind, system: &System, frame: Frame, end: f64, is_passive: bool) -> Vec<String> {
    let (variables, rate) = (&system.variables, draw.decades(0.3, 30.0) / end);
    let mut rates = vec!["0".to_string(); variables.len()];
    let (name, unit) = (&variables[0].name, variables[0].unit);
    let place = draw.one_of(&["1", "if(X > 0.6, 1, 0)"]);
    let fast = if draw.chance(0.3) { draw.decades(10.0, 1e6) * rate } else { rate };
    match (draw.one_of(&[0, 1, 2, 3]), &system.momentum[..]) {
        (0, &[x, y, ..]) if frame.dimensions == 2 => {
            let turn = rate * frame.sign(0) * if frame.is_swapped { -1.0 } else { 1.0 };
            rates[x] = format!("{turn:e}*{}", variables[y].name);
            rates[y] = format!("{:e}*{}", -turn, variables[x].name);
        }
        (choice, momentum) if is_passive || choice < 2 && !momentum.is_empty() => {
            momentum.iter().for_each(|&own| rates[own] = format!("-{fast:e}*{place}*{}", variables[own].name));
        }
        (0, _) => rates[0] = format!("{rate:e}*{name}*(1 - {name}/{unit:e})"),
        (1, _) => rates[0] = format!("if({name} < 0.7*{unit:e}, {:e}, 0)", 0.2 * rate * unit),
        (2, _) if matches!(kind, Kind::Euler | Kind::Mhd) => {
            let (energy, unit) = (system.momentum.len() + 1, frame.density * frame.speed.powi(2));
            rates[energy] = format!("{:e}*(0.5 - (p/{unit:e})^1.5)", fast * unit);
        }
        _ => {
            // The field of a plasma is left alone, and so its energy is too.
            let relaxing =
                rates.iter_mut().zip(variables).filter(|(_, own)| kind != Kind::Mhd || own.name.starts_with('m'));
            relaxing
                .for_each(|(rate, own)| *rate = format!("{fast:e}*{place}*({:e} - {})", own.rest * own.unit, own.name));
        }
    }
    rates
}
