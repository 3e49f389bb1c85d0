//! The library's equations and some users' own, each with a random medium and a random state. Waves move at about 1.

use crate::draw::Draw;
use crate::frame::Frame;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Advection,
    Burgers,
    Euler,
    Mhd,
    Water,
    Acoustics,
    Elasticity,
    Maxwell,
    Wave,
    Traffic,
    Flood,
    IsothermalGas,
}

/// What the state is like at the start.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    Stirred,
    /// In equilibrium, and under gravity only between walls.
    AtRest {
        has_walls: bool,
    },
    /// As `Stirred`, but dry or empty if the equations allow that.
    Empty,
}

/// An evolved variable.
pub struct Variable {
    pub name: String,
    pub unit: f64,
    /// Its value in some uniform state at rest, in that unit.
    pub rest: f64,
}

#[derive(Default)]
pub struct System {
    /// Dotted keys of a case file.
    pub keys: String,
    pub variables: Vec<Variable>,
    /// The places of the momentum's components among those.
    pub momentum: Vec<usize>,
    /// The density of an energy that a closed box cannot gain, and its unit.
    pub energy: (String, f64),
    /// What the ghosts hold where the flow comes in, for the keys of `[initial]`.
    pub inflow: Vec<(String, f64)>,
    /// Whether it is water over a bed.
    pub has_bed: bool,
}

impl Kind {
    pub const ALL: [Self; 12] = [
        Self::Advection,
        Self::Burgers,
        Self::Euler,
        Self::Mhd,
        Self::Water,
        Self::Acoustics,
        Self::Elasticity,
        Self::Maxwell,
        Self::Wave,
        Self::Traffic,
        Self::Flood,
        Self::IsothermalGas,
    ];

    pub fn is_stencil(self) -> bool {
        matches!(self, Self::Maxwell | Self::Wave)
    }

    /// Whether the total of the first variable is a mass.
    pub fn has_mass(self) -> bool {
        !self.is_stencil() && !matches!(self, Self::Acoustics | Self::Elasticity)
    }

    /// Whether all its waves may move one way, so that a wall dams them.
    pub fn is_one_way(self) -> bool {
        matches!(self, Self::Advection | Self::Burgers | Self::Traffic | Self::Flood)
    }

    /// The sides that let nothing in or out.
    pub fn closed_sides(self) -> &'static [&'static str] {
        match self {
            Self::Acoustics | Self::Elasticity | Self::Wave => &["periodic", "wall", "free"],
            Self::Euler | Self::Mhd | Self::Water => &["periodic", "wall", "wall", "no-slip"],
            _ => &["periodic", "wall"],
        }
    }
}

/// Writes one system down.
pub struct Writer<'a> {
    pub draw: &'a mut Draw,
    pub frame: Frame,
    pub start: Start,
    /// The blocks of a rough medium along each axis.
    pub blocks: [usize; 2],
    pub system: System,
}

impl Writer<'_> {
    fn key(&mut self, key: &str, value: impl std::fmt::Display) {
        self.system.keys += &format!("{key} = {value}\n");
    }

    fn formula(&mut self, key: &str, unit: f64, formula: &str) {
        self.key(key, format!("'{unit:e}*({formula})'"));
    }

    fn variable(&mut self, name: &str, unit: f64, rest: f64) {
        self.system.variables.push(Variable { name: name.into(), unit, rest });
    }

    /// A feature of up to some `height`, unless all is at rest.
    fn stirring(&mut self, height: f64) -> String {
        let formula = format!("{}*{}", self.draw.between(0.3 * height, height), self.draw.feature());
        if matches!(self.start, Start::AtRest { .. }) { "0".into() } else { formula }
    }

    /// Declares a momentum with these `names`, and gives the velocity with those of `keys` a random start.
    fn flow(&mut self, names: &[&str], unit: f64, keys: &[&str], key_unit: f64) -> String {
        let own: Vec<String> = names.iter().map(|_| format!("{}*{}", self.stirring(0.5), self.draw.wave())).collect();
        for ((name, key), formula) in names.iter().zip(keys).zip(self.frame.vector(&own, key_unit)) {
            self.system.momentum.push(self.system.variables.len());
            self.variable(name, unit, 0.0);
            self.key(&format!("initial.{key}"), format!("'{formula}'"));
        }
        keys[..names.len()].iter().map(|key| format!("{key}^2")).collect::<Vec<_>>().join(" + ")
    }

    /// A coefficient that a medium takes from 1 down by a factor of up to `contrast`.
    fn coefficient(&mut self, name: &str, unit: f64, contrast: f64) {
        let formula = format!("{}^-({})", self.draw.decades(1.0, contrast), self.draw.medium(self.blocks));
        self.formula(&format!("coefficients.{name}"), unit, &formula);
    }

    /// The grid's components of a random uniform vector of up to so much in each.
    fn uniform(&mut self, count: usize, most: f64, unit: f64) -> Vec<String> {
        let own: Vec<String> = (0..count).map(|_| self.draw.between(-most, most).to_string()).collect();
        self.frame.vector(&own, unit)
    }

    /// A law in which each of some `fluxes` points along one random direction.
    fn one_way_law(&mut self, names: &[&str], fluxes: &[String], speed: &str) {
        self.key("equations.name", "'conservation-law'");
        self.key("equations.variables", format!("{names:?}"));
        for (axis, along) in ["x", "y"].iter().zip(self.uniform(self.frame.dimensions, 1.0, self.frame.speed)) {
            let fluxes: Vec<String> = fluxes.iter().map(|flux| format!("{along}*{flux}")).collect();
            self.key(&format!("equations.flux.{axis}"), format!("{fluxes:?}"));
            self.key(&format!("equations.speed.{axis}"), format!("'abs({along}*{speed})'"));
        }
    }

    /// Starts a scalar from `floor` up to 1, in some `unit`.
    fn scalar(&mut self, name: &str, unit: f64, floor: f64) {
        let feature = if self.start == Start::Empty { "0".into() } else { self.stirring(1.0 - floor) };
        self.formula(&format!("initial.{name}"), unit, &format!("{floor} + {feature}"));
        self.variable(name, unit, floor);
        self.system.inflow.push((name.into(), unit));
        self.system.energy = (format!("{name}^2"), unit * unit);
    }

    /// The density of a gas that is warm enough for sound of speed 1, and its gravity along the set-up's first axis.
    fn atmosphere(&mut self) -> (String, Vec<String>) {
        let heights = self.draw.between(0.5, 5.0);
        let heights = if self.start == (Start::AtRest { has_walls: true }) { heights } else { 0.0 };
        let gravity = [(-heights).to_string(), "0".into()];
        let unit = self.frame.speed.powi(2) / self.frame.length;
        (
            format!("exp(-{heights}*X)*(1 + {})", self.stirring(2.0)),
            self.frame.vector(&gravity[..self.frame.dimensions], unit),
        )
    }

    fn gas(&mut self, is_magnetic: bool) {
        let Frame { dimensions, speed, density, length, .. } = self.frame;
        let (pressure, count) = (density * speed * speed, if is_magnetic { 3 } else { dimensions });
        self.key("equations.name", if is_magnetic { "'mhd'" } else { "'euler'" });
        self.key("equations.gamma", 1.5);
        let (profile, gravity) =
            if is_magnetic { (format!("1 + {}", self.stirring(2.0)), Vec::new()) } else { self.atmosphere() };
        self.formula("initial.rho", density, &profile);
        let heat = self.stirring(4.0);
        self.formula("initial.p", pressure, &format!("({profile})*(1 + {heat})"));
        self.variable("rho", density, 1.0);
        self.flow(&["mx", "my", "mz"][..count], density * speed, &["u", "v", "w"], speed);
        self.variable("energy", pressure, 2.0);
        self.system.energy = ("energy".into(), pressure);
        self.system.inflow = vec![("rho".into(), density), ("p".into(), 2.0 * pressure)];
        if is_magnetic {
            for (name, field) in ["bx", "by", "bz"].iter().zip(self.uniform(3, 0.7, pressure.sqrt())) {
                self.key(&format!("initial.{name}"), format!("'{field}'"));
                self.variable(name, pressure.sqrt(), f64::NAN);
            }
            return self.system.inflow.clear();
        }
        self.key("equations.gravity", format!("{gravity:?}"));
        let viscosity = if self.draw.chance(0.3) { self.draw.decades(1e-4, 2e-3) } else { 0.0 };
        self.key("equations.viscosity", format!("{:e}", viscosity * density * speed * length));
    }

    fn water(&mut self) {
        let Frame { dimensions, speed, length, .. } = self.frame;
        let (depth, gravity) = (length / 64.0, speed * speed * 64.0 / length);
        self.key("equations.name", "'shallow-water'");
        self.key("equations.gravity", format!("{gravity:e}"));
        let manning = self.draw.one_of(&[0.0, 0.02]) * depth.powf(1.0 / 6.0) / gravity.sqrt();
        self.key("equations.manning", format!("{manning:e}"));
        self.system.has_bed = self.start != Start::Empty && self.draw.chance(0.6);
        let height = self.draw.between(0.1, if self.start == Start::Stirred { 0.6 } else { 1.5 });
        let bed = format!("{height}*{}", self.draw.medium(self.blocks));
        if self.system.has_bed {
            self.formula("coefficients.bed", depth, &bed);
        }
        let surface = if self.start == Start::Empty { "0".into() } else { format!("1 + {}", self.stirring(1.0)) };
        self.formula("initial.eta", depth, &surface);
        self.variable("h", depth, 1.0);
        let square = self.flow(&["hu", "hv"][..dimensions], depth * speed, &["u", "v"], speed);
        self.system.energy = (format!("h*({square})/2 + {gravity:e}*h*(h/2 + bed)"), depth * speed * speed);
        self.system.inflow = vec![("h".into(), 1.5 * depth)];
    }

    /// A user's gas, who has not said that its momentum is a vector.
    fn isothermal_gas(&mut self) {
        let Frame { dimensions, speed, density, .. } = self.frame;
        let (names, (profile, gravity)) = (&["mx", "my"][..dimensions], self.atmosphere());
        self.key("equations.name", "'conservation-law'");
        self.key("equations.variables", format!("{:?}", [&["rho"], names].concat()));
        self.key("equations.admissible", "'rho > 0'");
        for (axis, along) in ["x", "y"].iter().zip(names) {
            let pressure =
                |name: &&str| if name == along { format!(" + {:e}*rho", speed * speed) } else { String::new() };
            let stress = names.iter().map(|name| format!("{name}*{along}/rho{}", pressure(name)));
            let flux: Vec<String> = [along.to_string()].into_iter().chain(stress).collect();
            self.key(&format!("equations.flux.{axis}"), format!("{flux:?}"));
            self.key(&format!("equations.speed.{axis}"), format!("'abs({along}/rho) + {speed:e}'"));
        }
        if self.start == (Start::AtRest { has_walls: true }) {
            let weight = ["0".to_string()].into_iter().chain(gravity.iter().map(|along| format!("{along}*rho")));
            self.key("equations.source", format!("{:?}", weight.collect::<Vec<_>>()));
        }
        self.formula("initial.rho", density, &profile);
        self.variable("rho", density, 1.0);
        let square = self.flow(names, density * speed, names, density * speed);
        let energy = format!("({square})/(2*rho) + {:e}*rho*(1 + log(rho/{density:e}))", speed * speed);
        self.system.energy = (energy, density * speed * speed);
    }

    fn sound(&mut self, is_solid: bool) {
        let Frame { dimensions, speed, density, .. } = self.frame;
        let stress = density * speed * speed;
        self.key("equations.name", if is_solid { "'elasticity'" } else { "'acoustics'" });
        self.coefficient("density", density, 5000.0);
        if !is_solid {
            self.coefficient("sound_speed", speed, 15.0);
            let pressure = self.stirring(1.0);
            self.formula("initial.p", stress, &format!("density/{density:e}*{pressure}"));
            self.variable("p", stress, 0.0);
        }
        let square = self.flow(&["u", "v"][..dimensions], speed, &["u", "v"], speed);
        let mut strain = "p^2/(density*sound_speed^2)";
        if is_solid {
            let shear = format!("density*(1e-3 + {})/4", self.draw.medium(self.blocks));
            self.formula("coefficients.mu", speed * speed, &shear);
            self.formula("coefficients.lambda", speed * speed, "density/2");
            ["sxx", "sxy", "syy"][..2 * dimensions - 1].iter().for_each(|name| self.variable(name, stress, 0.0));
            strain = ["sxx^2/(lambda + 2*mu)", "(sxx + syy)^2/(4*(lambda + mu)) + ((sxx - syy)^2/4 + sxy^2)/mu"]
                [dimensions - 1];
        }
        self.system.energy = (format!("density*({square}) + {strain}"), stress);
    }

    pub fn write(mut self, kind: Kind) -> System {
        let Frame { dimensions, speed, density, length, .. } = self.frame;
        match kind {
            Kind::Advection => {
                let (velocity, diffusivity) = (self.uniform(dimensions, 1.0, speed), self.draw.one_of(&[0.0, 0.003]));
                self.key("equations.name", "'advection'");
                self.key("equations.velocity", format!("{velocity:?}"));
                self.key("equations.diffusivity", format!("{:e}", diffusivity * speed * length));
                self.scalar("q", density, 0.0);
            }
            Kind::Burgers => {
                self.key("equations.name", "'burgers'");
                self.scalar("u", speed, 0.0);
            }
            Kind::Traffic => {
                self.one_way_law(&["n"], &[format!("n*(1 - n/{density:e})")], &format!("(1 - 2*n/{density:e})"));
                self.scalar("n", density, 0.1);
            }
            Kind::Flood => {
                let (ratio, count) = (self.draw.decades(0.1, 3.0), self.draw.one_of(&[1, 2]));
                self.key("define.D", format!("'s^2 + {ratio}*(1 - s)^2'"));
                let fluxes = ["s^2/D".into(), "c/8".into()];
                self.one_way_law(
                    &["s", "c"][..count],
                    &fluxes[..count],
                    &format!("max(1/8, abs(2*{ratio}*s*(1 - s))/D^2)"),
                );
                ["s", "c"][..count].iter().for_each(|name| self.scalar(name, 1.0, 0.01));
            }
            Kind::Euler | Kind::Mhd => self.gas(kind == Kind::Mhd),
            Kind::Water => self.water(),
            Kind::IsothermalGas => self.isothermal_gas(),
            Kind::Acoustics | Kind::Elasticity => self.sound(kind == Kind::Elasticity),
            Kind::Maxwell => {
                self.key("equations.name", "'maxwell'");
                let (medium, field) = (self.draw.medium(self.blocks), self.stirring(1.0));
                self.formula("coefficients.permittivity", 1.0 / speed, &format!("1 + 9*{medium}"));
                self.formula("coefficients.permeability", 1.0 / speed, "1");
                self.formula("initial.ez", density, &format!("{field}*(sin(pi*X)*sin(pi*Y))^2"));
                ["ez", "hx", "hy"].iter().for_each(|name| self.variable(name, density, 0.0));
                self.system.energy = ("ez^2 + hx^2 + hy^2".into(), density * density);
            }
            Kind::Wave => {
                self.key("equations.name", "'wave'");
                self.coefficient("velocity", speed, 4.0);
                let height = self.stirring(1.0);
                self.formula("initial.u", density, &format!("{height}*(sin(pi*X)*sin(pi*Y))^2"));
                self.variable("u", density, 0.0);
                self.system.energy = (format!("(u*{speed:e}/velocity)^2"), density * density);
            }
        }
        self.system
    }
}
