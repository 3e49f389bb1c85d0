//! What loading a case accepts, and what it says about a bad one.

use patchflux::Error;
use patchflux::case::{Case, load};
use patchflux::run::{Format, Frames};
use serde_json::json;

const GAS: &str = r#"[equations]
name = "euler"
gamma = 1.4
[domain]
lower = [0]
upper = [1]
cells = [40]
[boundary]
all = "outflow"
[initial]
rho = "1 + x"
p = 1
[time]
end = 0.25
cfl = 0.5
"#;

const LAW: &str = r#"[equations]
name = "conservation-law"
variables = ["a", "b"]
flux.x = ["b", "a"]
speed.x = 1
[domain]
lower = [0]
upper = [1]
cells = [40]
[boundary]
all = "wall"
[initial]
a = "x"
b = 0
[time]
steps = 2
"#;

fn load_text(text: impl AsRef<[u8]>, overrides: &[&str]) -> Result<Case, Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my case.toml");
    std::fs::write(&path, text).unwrap();
    load(path.as_os_str(), &overrides.iter().map(|&option| option.into()).collect::<Vec<_>>())
}

fn refusal(text: impl AsRef<[u8]>, overrides: &[&str]) -> String {
    let Err(error) = load_text(text, overrides) else { panic!("the case was accepted with {overrides:?}") };
    assert_eq!(error.exit_status(), 2);
    error.to_string()
}

/// Each mistake is text to replace, its replacement, and the line, column and words of the message.
fn assert_refusals(case: &str, mistakes: &[(&str, &str, &str, &str)]) {
    for (right, wrong, place, words) in mistakes {
        let message = refusal(case.replacen(right, wrong, 1), &[]);
        assert!(message.contains(&format!("my case.toml:{place}: ")) && message.contains(words), "{wrong}: {message}");
    }
}

#[test]
fn a_misspelt_key_shows_its_line_and_a_suggestion() {
    let message = refusal(GAS.replace("cfl", "cfll"), &[]);
    let expected = "my case.toml:15:1: unknown key `cfll` in [time]; did you mean `cfl`?\n    cfll = 0.5\n    ^";
    assert!(message.ends_with(expected), "{message}");
}

#[test]
fn bad_keys_and_values_are_refused_at_their_place() {
    let mistakes = [
        ("[time]", "[Time]", "13:2", "did you mean `time`?"),
        ("name", "nmae", "2:1", "did you mean `name`?"),
        ("euler", "eular", "2:8", "did you mean `euler`?"),
        ("gamma = 1.4", "", "1:1", "`equations.gamma` is missing"),
        ("1.4", "1", "3:9", "must be above 1, not 1"),
        ("1.4", "nan", "3:9", "a finite number"),
        ("1.4", "1,4", "3:10", "not valid TOML"),
        ("[40]", "[0]", "7:10", "a whole number from 1"),
        ("[40]", "[40.5]", "7:10", "not 40.5"),
        ("[40]", "[1e12]", "7:9", "must be 1 to"),
        ("[40]", "[99999999999999999999]", "7:10", "a whole number"),
        ("[40]", "[]", "7:9", "1 to 3 counts"),
        ("[1]", "[1, 1]", "6:9", "a list of 1"),
        ("[1]", "[-1]", "6:9", "`lower` must be below `upper`"),
        ("[1]", "[\"2*x\"]", "6:13", "only parameters"),
        ("outflow", "outlfow", "9:7", "did you mean `outflow`?"),
        ("all", "x_lower", "8:1", "`x_upper` has no boundary"),
        ("all", "y", "9:1", "no `boundary.y` in a 1D domain"),
        ("all =", "x_lower = \"periodic\"\nall =", "10:7", "periodic on one side only"),
        ("\"outflow\"", "{ value = { rho = 1 } }", "9:17", "`boundary.all.value.p` is missing"),
        ("p = 1\n", "pp = 1\n", "12:1", "did you mean `p`?"),
        ("p = 1\n", "p = inf\n", "12:5", "a finite number"),
        ("p = 1\n", "p = true\n", "12:5", "a formula in quotes"),
        ("0.25", "-1", "14:7", "at least 0"),
        ("end = 0.25", "", "13:1", "needs `end` or `steps`"),
        ("end = 0.25", "steps = 1.5", "14:9", "a whole number"),
        ("0.5", "0", "15:7", "above 0"),
        ("0.5", "0.5\ndt = 0.1", "16:1", "both given"),
        ("0.5", "0.5\ncfl = 0.6", "16:1", "duplicate key"),
        ("0.5", "0.5\n[output]\nevery = 0", "17:9", "above 0"),
        ("0.5", "0.5\n[output]\nvariables = [\"p\", \"Rho\"]", "17:19", "did you mean `rho`?"),
        ("0.5", "0.5\n[scheme]\nlimiter = \"vanleer\"", "17:11", "did you mean `van-leer`?"),
    ];
    assert_refusals(GAS, &mistakes);
    assert!(refusal("", &[]).ends_with("my case.toml: the table [domain] is missing"));
}

#[test]
fn bad_formulas_and_names_are_refused_at_their_place() {
    let mistakes = [
        ("1 + x", "1 + sinn(x)", "11:12", "did you mean `sin`?"),
        ("1 + x", "1 + y", "11:12", "no `y` in a 1D domain"),
        ("1 + x", "1 + dt", "11:12", "only if `time.dt` fixes it"),
        ("1 + x", "2*rho", "11:10", "in terms of itself"),
        ("\"1 + x\"", "\"\"\"\n1 + \\\n   x +\n 2*gama\"\"\"", "14:4", "did you mean `gamma`?"),
        ("\"1 + x\"", "'é + ρ $'", "11:14", "cannot contain `$`"),
        ("cfl = 0.5", "dt = \"dx/u\"", "15:10", "only parameters and the spacings"),
        ("0.5", "0.5\n[define]\nunused = \"2*rhoo\"", "17:13", "did you mean `rho`?"),
        ("0.5", "0.5\n[define]\na = \"b\"\nb = \"a\"", "17:6", "b -> a -> b"),
        ("0.5", "0.5\n[parameters]\npi = 3", "17:1", "has a meaning in every formula"),
        ("0.5", "0.5\n[parameters]\nmy-k = 3", "17:1", "cannot be a name"),
        ("0.5", "0.5\n[parameters]\nk = 3\nm = \"2*k\"", "18:8", "[define]"),
        ("0.5", "0.5\n[parameters]\nk = 3\n[define]\nk = 4", "19:1", "also a parameter"),
        ("0.5", "0.5\n[coefficients]\nk = \"t\"", "17:6", "does not change with time"),
        ("0.5", "0.5\n[coefficients]\nenergy = 1", "17:10", "two fields called `energy`"),
    ];
    assert_refusals(GAS, &mistakes);
}

#[test]
fn bad_conservation_laws_are_refused_at_their_place() {
    let mistakes = [
        ("\"a\", \"b\"", "\"a\", \"a\"", "3:19", "also a variable"),
        ("\"a\", \"b\"", "\"a\", \"../b\"", "3:19", "cannot be a name"),
        ("\"a\", \"b\"", "", "3:13", "1 to 1000 variables"),
        ("\"b\", \"a\"", "\"b\"", "4:10", "a formula for each of"),
        ("flux.x", "flux", "4:8", "as `flux.x = ...`"),
        ("flux.x", "flux.y", "4:6", "unknown key `y`"),
        ("speed.x = 1", "", "1:1", "`equations.speed` is missing"),
        ("= 1\n", "= 1\nadmissible = \"a\"\n", "6:15", "must be a condition"),
        ("= 1\n", "= 1\nvectors = [[\"B\"]]\n", "6:13", "did you mean `b`?"),
        ("b = 0", "", "12:1", "`initial.b` is missing"),
        ("= 2", "= 2\n[scheme]\nflux = \"hllc\"", "18:8", "have no `hllc` flux"),
    ];
    assert_refusals(LAW, &mistakes);
}

#[test]
fn a_bad_override_names_the_option() {
    for (option, expected) in [
        ("time.cfll=1", "--set time.cfll: unknown key `cfll` in [time]; did you mean `cfl`?"),
        ("tme.cfl=1", "--set tme.cfl: unknown table `tme`; did you mean `time`?"),
        ("initial.p=2*xx", "--set initial.p: unknown name `xx`; did you mean `x`?"),
        ("time.end", "--set time.end: this takes a dotted key and a value"),
        ("time.end.at=1", "--set time.end.at: `time.end` must be a number, not a table"),
        ("domain.cells=[1,", "--set domain.cells: not valid TOML"),
    ] {
        let message = refusal(GAS, &[option]);
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn an_override_cannot_add_a_name_that_nothing_uses() {
    let text = format!("{GAS}[parameters]\nwidth = 1");
    assert!(refusal(&text, &["parameters.widht=2"]).ends_with("no formula would use it; did you mean `width`?"));
    assert_eq!(load_text(&text, &["parameters.k=2", "time.end=k*width"]).unwrap().plan.end, Some(2.0));
}

#[test]
fn overrides_take_toml_or_bare_text() {
    let options = ["scheme.flux=hll", "initial.p=2 + x", "output.formats=[csv, npy]", "domain.cells = [8]"];
    let case = load_text(GAS, &options).unwrap();
    assert_eq!((&case.resolved["scheme"]["flux"], &case.resolved["initial"]["p"]), (&json!("hll"), &json!("2 + x")));
    assert_eq!((case.plan.formats, case.problem.mesh.cells()), (vec![Format::Csv, Format::Npy], &[8][..]));
}

#[test]
fn an_override_replaces_the_files_alternative() {
    let time = |text: &str, options| load_text(text, options).unwrap().resolved["time"].clone();
    assert_eq!(time(GAS, &["time.steps=3", "time.dt=0.1*dx"]), json!({"steps": 3, "dt": "0.1*dx"}));
    let both = json!({"end": 2, "steps": 3, "cfl": 0.5});
    assert_eq!(time(GAS, &["time.steps=3", "time.end=2"]), both);
    assert_eq!(time(&format!("{GAS}steps = 3"), &["time.end=2"]), both);
    let case = load("sod".as_ref(), &["output.times=[0.1, 0.2]".into()]).unwrap();
    assert_eq!(case.plan.frames, Frames::At(vec![0.1, 0.2]));
}

#[test]
fn files_as_people_save_them_give_the_same_case() {
    let clean = load_text(GAS, &[]).unwrap();
    assert_eq!(clean.name, "my case");
    assert_eq!(clean.resolved["scheme"]["flux"], "hllc");
    for text in [
        format!("\u{feff}{}", GAS.replace('\n', "\r\n")),
        GAS.replace("[40]", "4e1").replace("[0]", "0.0"),
        GAS.replace("[40]", "[4_0.0]").replace("euler", "Euler").replace("outflow", "OUTFLOW"),
        GAS.replace("0.25", "\"quarter\"").replace("[1]", "[\"4*quarter\"]") + "[parameters]\nquarter = \"1/4\"",
    ] {
        let case = load_text(&text, &[]).unwrap();
        assert_eq!((&case.problem.mesh, &case.plan), (&clean.problem.mesh, &clean.plan), "{text}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{GAS}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(refusal(utf16, &[]).contains("save it as UTF-8"));
}

#[test]
fn a_missing_case_suggests_an_example() {
    let message = |name: &str| load(name.as_ref(), &[]).err().unwrap().to_string();
    assert_eq!(message("blast"), "blast: there is no such file or bundled example; did you mean `blast3d`?");
    assert!(message("absent.toml").starts_with("absent.toml: cannot read the case file"));
}

#[test]
fn thousands_of_definitions_load_in_any_order() {
    let chain: String = (0..5000).map(|n| format!("d{n} = \"d{} + 1\"\n", n + 1)).collect();
    let case = load_text(format!("{GAS}[define]\n{chain}d5000 = 0"), &["time.end=d0"]).unwrap();
    assert_eq!(case.plan.end, Some(5000.0));
}

#[test]
fn the_manuals_case_loads() {
    let listing = include_str!("../../docs/case-files.md").split("```").find_map(|part| part.strip_prefix("toml"));
    assert_eq!(load_text(listing.unwrap(), &[]).unwrap().problem.evolved_names(), ["h", "q"]);
}
