//! A random, ordinary set-up, as a case file.

use patchflux::case::Catalogue;
use patchflux::{BackendKind, Options, Simulation, Until};
use patchflux_tests::fields::field;
use tempfile::TempDir;

use crate::draw::Draw;
use crate::forcing::{pulse, source};
use crate::frame::Frame;
use crate::systems::{Kind, Start, System, Writer};

/// What a set-up is for, which decides what it may have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Steps,
    Equilibrium,
    Passivity,
    Intake,
    Refinement,
    Symmetry,
}

pub struct Setup {
    pub kind: Kind,
    pub frame: Frame,
    pub system: System,
    pub cells: [usize; 2],
    pub end: f64,
    pub sides: [[&'static str; 2]; 2],
    /// The mass that forcing brings, and whether it follows a series.
    pub intake: (f64, bool),
    /// The override that refines a box.
    pub refinement: String,
    pub text: String,
    /// It holds the series.
    folder: TempDir,
}

/// A run of a set-up.
pub struct Run<'a> {
    setup: &'a Setup,
    pub simulation: Simulation,
}

impl Setup {
    /// The set-up of a `seed`. With `turned`, it is the same one in other axes and units.
    pub fn new(seed: u64, purpose: Purpose, turned: bool) -> Self {
        let draw = &mut Draw::new(seed);
        let suits = |kind: &Kind| match purpose {
            Purpose::Intake => kind.has_mass(),
            Purpose::Refinement => !kind.is_stencil(),
            _ => true,
        };
        let kind = draw.one_of(&Kind::ALL.into_iter().filter(suits).collect::<Vec<_>>());
        let dimensions = draw.one_of(&[1, 1, 2]);
        let [plain, other] = [(); 2].map(|()| {
            let [length, speed, density] =
                [20, 12, 30].map(|most| 4f64.powi(draw.between(-1.0, 1.0).mul_add(most.into(), 0.5) as i32 / 2));
            Frame { dimensions, is_mirrored: false, is_swapped: false, length, speed, density }
        });
        // Burgers' equation has a direction, and Yee's grid lacks its upper faces.
        let is_mirrored = draw.chance(0.7) && !matches!(kind, Kind::Burgers | Kind::Maxwell);
        let other = Frame { is_mirrored, is_swapped: draw.chance(0.7) && dimensions == 2, ..other };
        let frame = if turned { other } else { plain };
        let cells = if dimensions == 1 {
            [draw.one_of(&[16, 24, 40]), 1]
        } else {
            [draw.one_of(&[12, 16]), draw.one_of(&[8, 12])]
        };

        let is_closed = matches!(purpose, Purpose::Passivity | Purpose::Intake) || draw.chance(0.5);
        let sides = [(); 2].map(|()| sides(draw, kind, purpose, is_closed));
        let start = match purpose {
            Purpose::Equilibrium => {
                Start::AtRest { has_walls: sides[0].iter().all(|side| ["wall", "no-slip"].contains(side)) }
            }
            Purpose::Steps | Purpose::Intake if draw.chance(0.4) => Start::Empty,
            _ => Start::Stirred,
        };
        // Only a finer grid that sees the same medium can be compared with.
        let blocks = if matches!(purpose, Purpose::Steps | Purpose::Refinement) { [4, 4] } else { cells };
        let system = Writer { draw, frame, start, blocks, system: System::default() }.write(kind);
        let crossings = match purpose {
            Purpose::Equilibrium | Purpose::Passivity => draw.between(1.0, 2.0),
            _ if kind.is_stencil() => draw.between(0.3, 0.6),
            _ => draw.decades(0.005, 0.6),
        };
        let (end, folder) = (crossings * frame.length / frame.speed, TempDir::new().unwrap());
        let mut setup = Self {
            kind,
            frame,
            system,
            cells,
            end,
            sides,
            intake: (0.0, false),
            refinement: String::new(),
            text: String::new(),
            folder,
        };
        setup.write(draw, purpose);
        setup
    }

    fn write(&mut self, draw: &mut Draw, purpose: Purpose) {
        let Self { kind, frame, end, .. } = *self;
        let (axes, (pulse, is_series)) = (0..frame.dimensions, pulse(draw, end, &self.folder.path().join("pulse.txt")));
        let corner = |own: [f64; 2]| -> Vec<f64> {
            let place = |own_axis: usize| if frame.sign(own_axis) < 0.0 { 1.0 - own[own_axis] } else { own[own_axis] };
            axes.clone().map(|axis| frame.length * place(frame.axis(axis))).collect()
        };
        let ordered = |a: Vec<f64>, b: Vec<f64>| {
            [f64::min, f64::max].map(|pick| a.iter().zip(&b).map(|(&a, &b)| pick(a, b)).collect::<Vec<_>>())
        };
        let [lower, upper] = ordered(corner([0.0; 2]), corner([1.0; 2]));
        let mut text = format!("{}{}{pulse}define.S = 't/{end:e}'\n", self.system.keys, frame.coordinates());
        text += &format!("domain = {{ lower = {lower:?}, upper = {upper:?}, cells = {:?} }}\n", self.counts(1));
        text += &format!("time.end = {end:e}\ndefine.E = '{}'\noutput.variables = ['E']\n", self.system.energy.0);
        let [from, size] = [(0.0, 0.6), (0.1, 0.4)].map(|(least, most)| [(); 2].map(|()| draw.between(least, most)));
        let [lower, upper] = ordered(corner(from), corner([from[0] + size[0], from[1] + size[1]]));
        self.refinement = format!("refine={{ levels = 1, region = [{{ lower = {lower:?}, upper = {upper:?} }}] }}");

        for (own, side) in axes.clone().flat_map(|own| [(own, 0), (own, 1)]) {
            let key = format!(
                "{}_{}",
                ["x", "y"][frame.axis(own)],
                ["lower", "upper"][side ^ usize::from(frame.sign(own) < 0.0)]
            );
            let value = self.boundary(draw, self.sides[own][side]);
            text += &format!("boundary.{key} = {value}\n");
        }
        if kind.is_stencil() || text.contains("equations.source") {
            self.text = text;
            return;
        }

        let is_passive = !matches!(purpose, Purpose::Steps | Purpose::Refinement | Purpose::Symmetry);
        let mut rates = vec!["0".to_string(); self.system.variables.len()];
        if draw.chance(0.6) && !(is_passive && self.system.momentum.is_empty()) {
            let own = source(draw, kind, &self.system, frame, end, is_passive);
            match draw.chance(0.4) && !own[0].starts_with("if") {
                true => text += &format!("equations.stiff_source = {own:?}\n"),
                false => rates = own,
            }
        }
        if purpose == Purpose::Intake || !is_passive && draw.chance(0.4) {
            let (first, share) = (&self.system.variables[0], draw.between(0.05, 0.2));
            let (rate, volume) = (share * first.unit / end, frame.length.powi(frame.dimensions as i32));
            self.intake = (rate * end * volume, is_series);
            let at = corner([(); 2].map(|()| draw.between(0.05, 0.95)));
            // Each shape has a mean of 1, but on a refined mesh only the first two have that to rounding.
            let shapes = ["1", "point", "(1 + sin(2*pi*X))", "(1 + cos(2*pi*(X - 3*S)))"];
            // A solid's first variable is a velocity, which turns with the frame.
            let (place, sign) = if kind == Kind::Elasticity { (frame.axis(0), frame.sign(0)) } else { (0, 1.0) };
            match draw.one_of(&shapes[..if is_series && purpose == Purpose::Intake { 2 } else { 4 }]) {
                "point" if !matches!(kind, Kind::Traffic | Kind::Flood | Kind::Elasticity) => {
                    self.intake.0 *= 0.1;
                    text += &format!("source = [{{ at = {at:?}, wavelet = '{:e}*P' }}]\n", 0.1 * rate * volume);
                }
                shape => rates[place] += &format!(" + {:e}*P*{}", sign * rate, shape.replace("point", "1")),
            }
        }
        if rates.iter().any(|rate| rate != "0") {
            text += &format!("equations.source = {rates:?}\n");
        }
        self.text = text;
    }

    /// A side of some kind. What comes in through an `inflow` switches on, swings or pulses.
    fn boundary(&self, draw: &mut Draw, kind: &str) -> String {
        let course = draw.one_of(&["1", "if(S > 0.3, 1, 0.5)", "(0.75 + 0.25*sin(20*S))"]);
        let values: Vec<String> =
            self.system.inflow.iter().map(|(name, unit)| format!("{name} = '{unit:e}*{course}'")).collect();
        match kind {
            "inflow" if !values.is_empty() && !self.system.has_bed => {
                format!("{{ value = {{ {} }} }}", values.join(", "))
            }
            "inflow" | "outflow" if self.system.has_bed => "'wall'".into(),
            "inflow" => "'outflow'".into(),
            _ => format!("'{kind}'"),
        }
    }

    /// The cells along the grid's axes, with `scale` times as many along each.
    fn counts(&self, scale: usize) -> Vec<usize> {
        (0..self.frame.dimensions).map(|axis| scale * self.cells[self.frame.axis(axis)]).collect()
    }

    /// A run at its start, with `scale` times the cells along each axis and with some keys changed.
    pub fn start(&self, scale: usize, overrides: &[&str]) -> Result<Run<'_>, String> {
        let mut overrides: Vec<String> = overrides.iter().map(ToString::to_string).collect();
        overrides.push(format!("domain.cells={:?}", self.counts(scale)));
        if overrides.contains(&self.refinement) {
            overrides.push(format!("domain.patch={:?}", vec![4; self.frame.dimensions]));
        }
        let case = Catalogue::default().parse("random", &self.text, &overrides).map_err(|error| error.to_string())?;
        let times = (1..=Run::STOPS).map(|stop| self.end * f64::from(stop) / f64::from(Run::STOPS)).collect();
        let options = Options { backend: BackendKind::Reference, threads: Some(1), times, ..Options::default() };
        let simulation =
            Simulation::new(&case.problem, &options).map_err(|error| format!("{error}, with {overrides:?}"))?;
        Ok(Run { setup: self, simulation })
    }

    /// The same at its end.
    pub fn solve(&self, scale: usize, overrides: &[&str]) -> Result<Run<'_>, String> {
        let mut run = self.start(scale, overrides)?;
        run.advance(Run::STOPS).map_err(|why| format!("{why}, with {scale} times the cells and {overrides:?}"))?;
        Ok(run)
    }
}

/// The lower and the upper side of one axis.
fn sides(draw: &mut Draw, kind: Kind, purpose: Purpose, is_closed: bool) -> [&'static str; 2] {
    // What a wall dams piles up, which is neither at rest nor passive. Only a linear wave does not speed up with it.
    let may_dam = purpose == Purpose::Intake && matches!(kind, Kind::Advection | Kind::Traffic);
    let closed = if kind.is_one_way() && !may_dam { &["periodic"] } else { kind.closed_sides() };
    let open: &[&str] = if purpose == Purpose::Equilibrium { &["outflow"] } else { &["outflow", "inflow"] };
    let all = if is_closed { closed.to_vec() } else { [closed, open].concat() };
    match draw.one_of(&all) {
        "periodic" => ["periodic"; 2],
        lower => [lower, draw.one_of(&all.into_iter().filter(|&side| side != "periodic").collect::<Vec<_>>())],
    }
}

impl Run<'_> {
    /// The times at which a run can be looked at. They are evenly spaced.
    pub const STOPS: u32 = 4;
    /// No set-up needs nearly so many steps.
    const MOST_STEPS: u64 = 5000;

    /// Steps to one of those times.
    pub fn advance(&mut self, stop: u32) -> Result<(), String> {
        let time = self.setup.end * f64::from(stop) / f64::from(Self::STOPS);
        self.simulation
            .advance_to(Until { time: Some(time), steps: Some(Self::MOST_STEPS) })
            .map_err(|error| error.to_string())?;
        let share = self.simulation.time() / self.setup.end;
        (self.simulation.time() == time)
            .then_some(())
            .ok_or(format!("{} steps take it only {share} of the way", Self::MOST_STEPS))
    }

    /// A field over its `unit`, as means over the set-up's own cells.
    pub fn coarse(&mut self, name: &str, unit: f64) -> Vec<f64> {
        let (Setup { cells, frame, .. }, values) = (self.setup, field(&mut self.simulation, name));
        let scale = self.simulation.mesh().cells()[0] / self.setup.counts(1)[0];
        let fine = [scale * cells[0], values.len() / (scale * cells[0])];
        let (values, mut means) = (frame.own_order(&values, fine), vec![0.0; cells[0] * cells[1]]);
        let share = means.len() as f64 / values.len() as f64;
        for (number, value) in values.into_iter().enumerate() {
            means[number % fine[0] / scale + number / fine[0] / scale * cells[0]] += share * value / unit;
        }
        means
    }

    /// All evolved variables in that form.
    pub fn state(&mut self) -> Vec<f64> {
        let setup = self.setup;
        setup.system.variables.iter().flat_map(|own| self.coarse(&own.name, own.unit)).collect()
    }

    pub fn integral(&mut self, name: &str) -> f64 {
        self.simulation.integral(name).unwrap()
    }
}
