//! The default step follows sources, forcing, and the waves that a step sets off.

use std::f64::consts::PI;
use std::fs;

use approx::{assert_abs_diff_eq, assert_relative_eq};
use serde_json::Value;

use crate::{Desk, assert_mentions};

/// A finished run.
struct Run {
    desk: Desk,
    reply: Value,
}

impl Run {
    #[track_caller]
    fn of(case: &str) -> Self {
        Self::with(case, "", "")
    }

    /// Runs `case` with `options`, beside a file `series.txt`.
    #[track_caller]
    fn with(case: &str, series: &str, options: &str) -> Self {
        let desk = Desk::with(&format!("output.formats = ['npy']\n{case}"));
        fs::write(desk.path("series.txt"), series).unwrap();
        let reply = desk.run(&format!("--out out {options}"), 0);
        Self { desk, reply }
    }

    fn field(&self, name: &str) -> Vec<f64> {
        self.desk.array(&format!("out/final/{name}.npy"))
    }

    fn total(&self, name: &str) -> f64 {
        self.reply["totals"][name][1].as_f64().unwrap()
    }

    fn steps(&self) -> u64 {
        self.reply["steps"].as_u64().unwrap()
    }
}

/// A case on a line of so many `cells` and of this `length`.
fn line(equations: &str, length: f64, cells: usize, rest: &str) -> String {
    format!(
        "equations = {{ {equations} }}\ndomain = {{ lower = [0], upper = [{length:e}], cells = [{cells}] }}\n{rest}"
    )
}

/// The same, with periodic sides.
fn ring(equations: &str, length: f64, cells: usize, rest: &str) -> String {
    line(equations, length, cells, &format!("boundary.all = 'periodic'\n{rest}"))
}

const WATER: &str = "name = 'shallow-water', gravity = 9.81";

#[test]
fn a_reaction_in_a_slow_current_keeps_its_amplitude_and_phase() {
    let law = "name = 'conservation-law', variables = ['a', 'b'], flux.x = ['0.01*a', '0.01*b'], speed.x = 0.01, source = ['b', '-a']";
    let case = ring(law, 1.0, 50, "initial = { a = 1, b = 0 }\ntime.end = 20");
    for integrator in ["muscl-hancock", "euler", "vl2", "ssprk2", "ssprk3", "rk4"] {
        let run = Run::with(&case, "", &format!("--set scheme.integrator={integrator}"));
        let [a, b] = ["a", "b"].map(|name| run.field(name)[7]);
        assert!((a - 20_f64.cos()).hypot(b + 20_f64.sin()) < 0.01, "{integrator}: {a}, {b}");
    }
}

#[test]
fn an_inertial_oscillation_keeps_its_speed() {
    let run = Run::of(&format!(
        "equations = {{ {WATER}, source = [0, '1e-4*hv', '-1e-4*hu'] }}\nboundary.all = 'periodic'\n\
         domain = {{ lower = [0, 0], upper = [1e6, 1e6], cells = [20, 20] }}\ninitial = {{ h = 1, u = 0.1 }}\ntime.end = 864000"
    ));
    assert_abs_diff_eq!(run.field("u")[0], 0.1 * 86.4_f64.cos(), epsilon = 1e-3);
    assert_abs_diff_eq!(run.field("v")[0], -0.1 * 86.4_f64.sin(), epsilon = 1e-3);
}

#[test]
fn decay_and_growth_are_followed_over_fifty_lifetimes() {
    for rate in [-245.0, 245.0_f64] {
        let law = format!("name = 'advection', velocity = [1], source = ['{rate}*q']");
        let run = Run::of(&ring(&law, 1.0, 100, "initial.q = 1\ntime.end = 0.2"));
        assert_relative_eq!(run.field("q")[0] / (0.2 * rate).exp(), 1.0, max_relative = 0.01);
    }
}

#[test]
fn a_source_needs_no_wave_to_set_the_step() {
    let law = "name = 'conservation-law', variables = ['n'], flux.x = [0], speed.x = 0, source = ['n*(1 - n)']";
    let run = Run::of(&ring(law, 1.0, 4, "initial.n = 1e-4\ntime.end = 10"));
    assert_relative_eq!(run.field("n")[0], 1.0 / (1.0 + 9999.0 * (-10_f64).exp()), max_relative = 0.01);
}

/// Runs the `rates` of `a` and `b` as each kind of source, in a still medium, and gives their values and the steps.
fn reacted(rates: &str, [a, b]: [f64; 2], end: f64, options: &str) -> [([f64; 2], u64); 2] {
    ["source", "stiff_source"].map(|key| {
        let law = format!(
            "name = 'conservation-law', variables = ['a', 'b'], flux.x = [0, 0], speed.x = 0, {key} = [{rates}]"
        );
        let case = ring(&law, 1.0, 4, &format!("initial = {{ a = {a:e}, b = {b:e} }}\ntime.end = {end:e}"));
        let run = Run::with(&case, "", options);
        (["a", "b"].map(|name| run.field(name)[2]), run.steps())
    })
}

#[test]
fn a_sink_that_saturates_stops_where_nothing_is_left() {
    for (rate, left) in [("a/(1e-3 + a)", 0.0), ("a^2/(1e-6 + a^2)", 1e-6 / 9.0), ("(a - 0.5)/(a - 0.49999)", 0.5)] {
        for ([a, b], steps) in reacted(&format!("'-{rate}', '{rate}'"), [1.0, 0.0], 10.0, "") {
            assert!((a - left).abs() < 1e-9 && (a + b - 1.0).abs() < 1e-12 && steps < 400, "{rate}: {a}, {b}, {steps}");
        }
    }
}

#[test]
fn a_source_that_switches_does_so_on_time() {
    for integrator in ["muscl-hancock", "euler", "vl2", "ssprk3"] {
        let options = &format!("--set scheme.integrator={integrator}");
        for ([a, _], _) in reacted("'if(a < 293, 1, 0)', 0", [290.0, 0.0], 1e5, options) {
            assert_abs_diff_eq!(a, 293.0, epsilon = 0.03);
        }
        for ([_, b], _) in reacted("1, 'if(a > 3.3, 1, 0)'", [0.0; 2], 10.0, options) {
            assert_relative_eq!(b, 6.7, max_relative = 0.01);
        }
    }
}

/// Dry friction takes 0.6 from a spring's amplitude in each swing, and holds it once that is below 0.3.
#[test]
fn a_threshold_holds_what_is_pushed_towards_it_from_both_sides() {
    for (rates, start, held) in [
        ("'if(a < 293, 1, -0.3)', 0", [290.0, 0.0], [293.0, 0.0]),
        ("'-0.3*sign(a) - b', 'a'", [0.0, 2.0], [0.0, -0.2]),
    ] {
        for ([a, b], steps) in reacted(rates, start, 1e4, "") {
            assert!(
                (a - held[0]).abs() < 0.03 && (b - held[1]).abs() < 2e-3 && steps < 400,
                "{rates}: {a}, {b}, {steps}"
            );
        }
    }
}

#[test]
fn a_current_carries_nothing_past_the_pole_of_a_sink() {
    let law = "name = 'advection', velocity = [1], source = ['-20*q/(1e-5 + q)']";
    let left = Run::of(&ring(law, 1.0, 200, "initial.q = '1 + sin(2*pi*x)'\ntime.end = 0.2")).field("q");
    assert!(left.iter().all(|q| q.abs() < 1e-9));
}

#[test]
fn an_offset_hides_no_change() {
    for ([a, b], _) in reacted("'300 - a', '1e6*(a - b)'", [301.0, 300.0], 3.0, "") {
        assert_relative_eq!(a - 300.0, (-3_f64).exp(), max_relative = 0.01);
        assert_abs_diff_eq!(a, b, epsilon = 1e-6);
    }
}

#[test]
fn a_hundred_turns_keep_their_phase() {
    for ([a, b], _) in reacted("'b - 300', '300 - a'", [301.0, 300.0], 600.0, "") {
        assert!((a - 300.0 - 600_f64.cos()).hypot(b - 300.0 + 600_f64.sin()) < 0.01, "{a}, {b}");
    }
}

#[test]
fn a_source_that_turns_stiff_does_not_slow_the_run() {
    for (rates, start, end, result) in [
        ("'a^2 - a^3', 0", [1e-5, 0.0], 1e7, 1.0),
        ("'4e8*b*exp(-20/a)', '-1e8*b*exp(-20/a)'", [1.0; 2], 100.0, 5.0),
        ("'if(t > 1, 1e7, 0)*(2 - a)', 0", [1.0; 2], 10.0, 2.0),
        ("'-sqrt(max(a, 0))', 0", [1.0; 2], 10.0, 0.0),
    ] {
        for ([a, _], steps) in reacted(rates, start, end, "") {
            assert!((a - result).abs() < 1e-5 && steps < 400, "{rates}: {a} in {steps} steps");
        }
    }
}

/// From t = 1 the tracer is tied to the other one, which the current carries round once.
#[test]
fn a_run_whose_source_has_turned_stiff_keeps_its_records_and_resumes_to_the_same_bits() {
    let law = "name = 'conservation-law', variables = ['a', 'b'], flux.x = ['a/2', 'b/2'], speed.x = 0.5, \
               source = [0, 'if(t > 1, 1e7, 0)*(a - b)']";
    let rest = "initial = { a = '2 + sin(2*pi*x)', b = 0 }\ntime.end = 2\noutput.every = 0.5\n\
                gauge = [{ name = 'middle', at = [0.5] }]";
    for refinement in ["", "refine = { levels = 1, region = [{ lower = [0.3], upper = [0.6] }] }"] {
        let case = ring(law, 1.0, 64, &format!("{rest}\n{refinement}"));
        let whole = Run::of(&case);
        assert!(whole.steps() < 400, "{}", whole.steps());
        assert_relative_eq!(whole.total("a"), 2.0, max_relative = 1e-12);
        assert_relative_eq!(whole.total("b"), 2.0, max_relative = 1e-6);
        let rows = fs::read_to_string(whole.desk.path("out/gauges.csv")).unwrap().lines().count();
        assert_eq!(rows as u64, whole.steps() + 2);

        let parted = Run::with(&case, "", "--set time.end=1.5");
        parted.desk.run("--out out --resume", 0);
        assert_eq!(parted.field("b"), whole.field("b"));
    }
}

#[test]
fn a_gas_relaxes_and_a_fast_relaxation_does_not_slow_the_run() {
    let relaxed = |key: &str, rate: f64, end: f64| {
        let gas = format!("name = 'euler', gamma = '5/3', {key} = [0, 0, '-{rate:e}*1.5*(p - 1)']");
        let run = Run::of(&ring(&gas, 1.0, 20, &format!("initial = {{ rho = 1, p = 2 }}\ntime.end = {end}")));
        assert_relative_eq!(run.field("p")[0], 1.0 + (-rate * end).exp(), max_relative = 0.005);
        run.steps()
    };
    for key in ["source", "stiff_source"] {
        relaxed(key, 100.0, 0.02);
        relaxed(key, 100.0, 1.0);
        // Sound alone needs 33 steps.
        assert!(relaxed(key, 1e9, 1.0) < 100, "{key}");
    }
}

/// The sponge's edge cuts a coarse cell in two, so the mean of its children is never at the sponge's equilibrium.
#[test]
fn a_sponge_under_a_finer_level_does_not_slow_the_run() {
    let law = "name = 'conservation-law', variables = ['q'], flux.x = ['q'], speed.x = 1, \
               source = ['if(x > 0.6, 1e6, 0)*(2 - q)']";
    let rest = "initial.q = 1\ntime.end = 1\nrefine = { levels = 1, region = [{ lower = [0.4], upper = [0.8] }] }";
    let run = Run::of(&ring(law, 1.0, 24, rest));
    // The current has carried the sponge's value all round the ring.
    assert_relative_eq!(run.total("q"), 2.0, max_relative = 1e-3);
    assert!(run.steps() < 200, "{}", run.steps());
}

/// Its momentum is nothing but the rounding of the pressure.
#[test]
fn a_stiff_drag_does_not_slow_a_gas_at_rest() {
    let steps = |drag: &str| {
        let gas = format!("name = 'euler', gamma = 1.5, gravity = [-1.83], viscosity = 1e-4{drag}");
        let rest = "initial = { rho = 'exp(-1.83*x)', p = 'exp(-1.83*x)' }\ntime.end = 2\nboundary.all = 'wall'";
        Run::of(&line(&gas, 1.0, 16, rest)).steps()
    };
    assert!(steps(", stiff_source = [0, '-1400*mx', 0]") <= steps("") + 5);
}

/// Koyama and Inutsuka's (2002) heating and cooling balance at 41.77 K, for 100 particles in a cubic centimetre.
#[test]
fn interstellar_gas_cools_to_its_equilibrium() {
    let rest = "parameters = { G = 2e-26, m = 2.1e-24, kB = 1.38e-16 }\n\
                define = { n = 'rho/m', T = 'p/(n*kB)', L = '1e7*exp(-114800/(T + 1000)) + 0.014*sqrt(T)*exp(-92/T)' }\n\
                initial = { rho = '100*m', p = '100*kB*1000' }\ntime.end = 3e14";
    for key in ["source", "stiff_source"] {
        let gas = format!("name = 'euler', gamma = '5/3', {key} = [0, 0, 'n*G*(1 - n*L)']");
        let run = Run::of(&ring(&gas, 1e20, 32, rest));
        assert_relative_eq!(run.field("p")[0] / (100.0 * 1.38e-16), 41.77, max_relative = 1e-3);
    }
}

#[test]
fn the_library_takes_stiff_sources() {
    for (system, source, rest, name) in [
        ("name = 'advection', velocity = [1]", "'1e8*(2 - q)'", "initial.q = 1", "q"),
        ("name = 'burgers'", "'1e8*(2 - u)'", "initial.u = 1", "u"),
        (WATER, "0, '1e8*(2*h - hu)'", "initial.h = 1", "u"),
        ("name = 'mhd', gamma = 2", "0, 0, 0, 0, '1e8*(2 - p)', 0, 0, 0", "initial = { rho = 1, p = 1 }", "p"),
        (
            "name = 'acoustics'",
            "'1e8*(2 - p)', 0",
            "initial.p = 0\ncoefficients = { density = 1, sound_speed = 1 }",
            "p",
        ),
    ] {
        let run =
            Run::of(&ring(&format!("{system}, stiff_source = [{source}]"), 1.0, 10, &format!("{rest}\ntime.end = 1")));
        assert_relative_eq!(run.field(name)[0], 2.0, max_relative = 1e-6);
        assert!(run.steps() < 150, "{system}: {}", run.steps());
    }
}

#[test]
fn dry_ground_receives_the_integral_of_a_series() {
    for (scale, series, end, volume) in [
        ("1e-3/3600", "0 0\n3600 0\n3601 60\n4200 60\n4201 0\n86400 0", 86400, 1.0),
        ("0.01", "0 0\n600 0\n660 20\n780 0\n100000 0", 1500, 1800.0),
    ] {
        let rest = format!(
            "define.rain = {{ file = 'series.txt', scale = '{scale}' }}\nboundary.all = 'wall'\ninitial.h = 0\ntime.end = {end}"
        );
        let case = line(&format!("{WATER}, manning = 0.03, source = ['rain', 0]"), 100.0, 20, &rest);
        for options in ["", "--set scheme.integrator=euler"] {
            assert_relative_eq!(Run::with(&case, series, options).total("h"), volume, max_relative = 1e-12);
        }
    }
}

const STREAM: &str = "name = 'advection', velocity = [0.01]";

#[test]
fn no_pulse_is_stepped_over() {
    for (pulse, integral) in [
        ("exp(-(t - 22)^2)", PI.sqrt()),
        ("exp(-(1e4*(t - 700))^2)", 1e-4 * PI.sqrt()),
        ("if(abs(t - 333) < 1e-3, 5, 0)", 0.01),
        ("max(0, 1 - abs(t - 900))", 1.0),
    ] {
        let rest = "initial.q = 0\ntime.end = 1000";
        let point = ring(STREAM, 100.0, 100, &format!("{rest}\nsource = [{{ at = [50], wavelet = '{pulse}' }}]"));
        let spread = ring(&format!("{STREAM}, source = ['({pulse})/100']"), 100.0, 100, rest);
        let sides = format!("{rest}\nboundary = {{ x_lower.value.q = '100*({pulse})', x_upper = 'outflow' }}");
        for case in [point, spread, line(STREAM, 100.0, 100, &sides)] {
            let received = Run::of(&case).total("q");
            assert!((received / integral - 1.0).abs() < 0.01, "{received} for {integral} in\n{case}");
        }
    }
}

/// A low wave carries its height times its speed.
#[test]
fn an_incoming_wave_that_is_briefer_than_a_step_brings_its_volume() {
    let rest = "boundary = { x_lower.incoming.eta = { file = 'series.txt' }, x_upper = 'wall' }\n\
                coefficients.bed = -10\ninitial.eta = 0\ntime.end = 1000";
    let run = Run::with(&line(WATER, 2e4, 40, rest), "0 0\n100 0\n120 0.01\n120.1 0\n1000 0", "");
    assert_relative_eq!(run.total("h") - 2e5, 0.1005 * 98.1_f64.sqrt(), max_relative = 0.01);
}

#[test]
fn a_pulse_is_received_wherever_a_step_ends_beside_its_edge() {
    for number in 0..100 {
        let middle = 0.1 + 0.008_123_456_789 * f64::from(number);
        let pulse = format!("if(abs((t/15.2 - {middle})/1.07e-5) < 0.5, 1, 0)/(15.2*1.07e-5)");
        let run = Run::of(&ring(&format!("{STREAM}, source = ['{pulse}']"), 1.0, 4, "initial.q = 0\ntime.end = 15.2"));
        assert_relative_eq!(run.total("q"), 1.0, max_relative = 1e-6);
    }
}

#[test]
fn a_point_source_on_a_dry_bed_spreads_as_a_wave() {
    for (wavelet, depth) in
        [("0.1*sin(pi*t/100)^2", 0.0), ("0.001*t", 0.0), ("0.05", 0.0), ("if(t > 10 and t < 30, 0.25, 0)", 1e-3)]
    {
        let rest = format!(
            "boundary.all = 'wall'\ninitial.h = {depth}\nsource = [{{ at = [50], wavelet = '{wavelet}' }}]\ntime.end = 100"
        );
        let run = Run::of(&line(WATER, 100.0, 20, &rest));
        assert_relative_eq!(run.total("h") - 100.0 * depth, 5.0, max_relative = 0.01);
        assert!(run.field("h")[2] > 0.01, "{wavelet}");
    }
}

#[test]
fn a_dry_channel_fills_to_its_normal_depth() {
    let rest = "coefficients.bed = '0.01*(1000 - x)'\ninitial.h = 0\ntime.end = 3000\n\
                boundary = { x_lower.mirror = { h = 'max(h, 0.1)', u = '2/max(h, 0.1)' }, x_upper = 'outflow' }";
    let run = Run::of(&line(&format!("{WATER}, manning = 0.033"), 1000.0, 200, rest));
    assert_relative_eq!(run.field("h")[100], (2.0 * 0.033 / 0.1_f64).powf(0.6), max_relative = 0.01);
}

#[test]
fn rain_on_a_dry_slope_runs_off() {
    let rest = "coefficients.bed = '0.2*(200 - x)'\nboundary = { x_lower = 'wall', x_upper = 'outflow' }\n\
                initial.h = 0\ntime.end = 2573";
    let run = Run::of(&line(&format!("{WATER}, manning = 0.1, source = ['50e-3/3600', 0]"), 200.0, 200, rest));
    // Once the flow is steady, it carries all the rain that falls above.
    assert_relative_eq!(run.field("h")[100] * run.field("u")[100], 50e-3 / 3600.0 * 100.5, max_relative = 0.02);
}

/// Welge's tangent from s = 0.01 gives Buckley and Leverett's front the speed 1.39.
#[test]
fn a_nonconvex_flux_has_its_front_in_a_system_and_after_a_late_injection() {
    let late = ("variables = ['s'], flux.x = ['f']", "s = 'if(t < 0.1, 0.01, 1)'", "s = 0.01", 0.6);
    let system = ("variables = ['s', 'c'], flux.x = ['f', 0]", "s = 1, c = 0", "s = 0.01, c = 0", 0.5);
    for (law, inflow, initial, end) in [late, system] {
        let rest = format!(
            "define = {{ f = 's^2/(s^2 + 0.5*(1 - s)^2)', df = 's*(1 - s)/(s^2 + 0.5*(1 - s)^2)^2' }}\n\
             boundary = {{ x_lower.value = {{ {inflow} }}, x_upper = 'outflow' }}\ninitial = {{ {initial} }}\ntime.end = {end}"
        );
        let s = Run::of(&line(&format!("name = 'conservation-law', {law}, speed.x = 'abs(df)'"), 1.0, 400, &rest))
            .field("s");
        assert!(s.iter().all(|s| (0.01 - 1e-12..=1.0).contains(s)), "{law}");
        assert_abs_diff_eq!(s.iter().filter(|&&s| s > 0.3).count() as f64 / 400.0, 0.695, epsilon = 0.01);
    }
}

#[test]
fn a_speed_that_is_wrong_for_a_few_steps_stops_the_run() {
    let law =
        "name = 'conservation-law', variables = ['q'], flux.x = ['if(0.3 < t and t < 0.32, 1.8, 1)*q'], speed.x = 1";
    let desk = Desk::with(&ring(law, 1.0, 1000, "initial.q = 'if(abs(x - 0.5) < 0.2, 1, 0)'\ntime.end = 1"));
    assert_mentions(&desk.run("", 2), "the speed along x is too small");
}

/// On a string, a force makes a wave of its integral times c/2.
#[test]
fn a_wavelet_keeps_its_shape_over_thirteen_wavelengths() {
    let late = |cell: usize| 0.9 - (10.0 * cell as f64 + 5.0 - 300.0).abs() / 1500.0;
    let force = "boundary.all = 'absorbing'\nsource = [{ at = [300], wavelet = { ricker = 15 } }]";
    let rest = format!("coefficients.velocity = 1500\ntime.end = 1\n{force}");
    let u = Run::of(&line("name = 'wave'", 2100.0, 210, &rest)).field("u");
    let exact = |cell: usize| 750.0 * late(cell) * (-(PI * 15.0 * late(cell)).powi(2)).exp();
    let [error, size] = [1.0, 0.0].map(|own| (30..190).map(|cell| (own * u[cell] - exact(cell)).powi(2)).sum::<f64>());
    assert!((error / size).sqrt() < 0.012, "{}", (error / size).sqrt());
}

/// Both runs end as the wave passes through zero.
#[test]
fn a_standing_wave_keeps_its_phase_for_fifteen_periods() {
    let struck = "{ u = 0, u_old = '-sin(6*pi*dt)*sin(6*pi*x)' }\ntime.end = 5";
    for start in ["{ u = 'sin(6*pi*x)' }\ntime.end = '5 + 1/12'", struck] {
        let run = Run::of(&ring("name = 'wave'", 1.0, 32, &format!("coefficients.velocity = 1\ninitial = {start}")));
        assert!(run.field("u").iter().all(|u| u.abs() < 0.01), "{start}");
    }
}

/// At second order, the errors in space and in time have opposite signs.
#[test]
fn a_wave_that_gains_nothing_from_shorter_steps_keeps_its_stable_one() {
    for (order, waves, stable) in [(8, 1, (4.0 * 315.0 / 2048.0_f64).sqrt()), (2, 20, 1.0)] {
        let rest = format!("coefficients.velocity = 1\ninitial.u = 'sin({waves}*2*pi*x)'\ntime.end = 1");
        let run = Run::of(&ring(&format!("name = 'wave', order = {order}"), 1.0, 201, &rest));
        assert_eq!(run.steps(), (201.0 / (0.8 * stable)).ceil() as u64);
    }
}

#[test]
fn a_moving_pulse_that_is_narrower_than_a_cell_gives_each_cell_its_integral() {
    let (bell, hat) = ("exp(-((t - 0.2 - 0.5*x)/0.001)^2)", "if(abs(t - 0.2 - 0.5*x) < 0.001, 1, 0)");
    for (pulse, integral) in [(bell, 0.001 * PI.sqrt()), (hat, 0.002)] {
        let law = format!("name = 'advection', velocity = [0], source = ['{pulse}']");
        let q = Run::of(&ring(&law, 1.0, 8, "initial.q = 0\ntime.end = 1")).field("q");
        assert!(q.iter().all(|q| (q / integral - 1.0).abs() < 0.01), "{pulse}: {q:?}");
    }
}

#[test]
fn growth_that_follows_the_seasons_comes_back_at_third_order_too() {
    let law = "name = 'advection', velocity = [0], source = ['3*cos(2*pi*t)*q']";
    let run = Run::of(&ring(law, 1.0, 4, "initial.q = 1\ntime.end = 30\nscheme.integrator = 'ssprk3'"));
    assert_relative_eq!(run.field("q")[0], 1.0, max_relative = 0.01);
}

#[test]
fn a_source_that_turns_stiff_does_not_make_rk4_crawl() {
    let law = "name = 'advection', velocity = [1], source = ['-if(t > 1, 1e7, 0.1)*(q - 2 - sin(t))']";
    let run = Run::of(&ring(law, 1.0, 32, "initial.q = 1\ntime.end = 3\nscheme.integrator = 'rk4'"));
    assert_relative_eq!(run.field("q")[0], 2.0 + 3.0_f64.sin(), max_relative = 1e-6);
    assert!(run.steps() < 400, "{}", run.steps());
}
