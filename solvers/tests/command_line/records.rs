//! The files of gauges, receivers, running maxima and arrival times.

use std::fs::File;

use crate::Desk;

const SHOT: &str = r#"
equations.name = "wave"
domain = { lower = [0, 0], upper = [30, 20], cells = [30, 20] }
boundary = { all = { absorbing = 6 }, y_lower = "free" }
coefficients.velocity = "1 + y/20"
source = [{ at = [9.3, 4.1], wavelet = { ricker = 0.2, delay = 3 } }]
receivers = [{ name = "line/1", from = [7.5, 3.5], to = [21.5, 3.5], count = 8 }]
gauge = [{ name = "a, \"b\"", at = [9.5, 3.5] }, { name = "far", at = [20, 9] }]
time = { end = 10, dt = 0.25 }
output = { every = 2.5, formats = ["npy", "vtk", "png"], maximum = ["u"], arrival.front = "u > 0.01", checkpoint = 100 }
"#;

fn array(desk: &Desk, name: &str) -> (Vec<u64>, Vec<f64>) {
    let file = npyz::NpyFile::new(File::open(desk.path(name)).unwrap()).unwrap();
    (file.shape().into(), file.into_vec().unwrap())
}

#[test]
fn they_agree_with_each_other_and_with_the_final_field() {
    let desk = Desk::with(SHOT);
    desk.run("--out out", 0);
    assert_eq!(desk.list("out/final"), ["front_arrival.npy", "u.npy", "u_max.npy"]);
    assert_eq!(desk.list("out/receivers"), ["npy", "png", "rows", "times.npy"].map(|kind| format!("line%2F1.{kind}")));
    let mut table = csv::Reader::from_path(desk.path("out/gauges.csv")).unwrap();
    assert_eq!(table.headers().unwrap(), vec!["gauge", "t", "u"]);
    let rows: Vec<(String, f64, f64)> = table.deserialize().map(Result::unwrap).collect();
    let ((shape, record), (_, times)) =
        (array(&desk, "out/receivers/line%2F1.npy"), array(&desk, "out/receivers/line%2F1.times.npy"));
    assert_eq!((shape, rows.len()), (vec![41, 8], 82));

    // The first gauge and the second receiver lie on the centre of one cell.
    for (step, (name, time, u)) in rows.iter().step_by(2).enumerate() {
        assert_eq!((&**name, *time, times[step], *u), ("a, \"b\"", 0.25 * step as f64, *time, record[8 * step + 1]));
    }
    let [u, highest, arrival] =
        ["u", "u_max", "front_arrival"].map(|name| array(&desk, &format!("out/final/{name}.npy")).1[30 * 3 + 9]);
    let trace = || rows.iter().step_by(2).map(|&(_, time, u)| (time, u));
    assert_eq!((u, highest), (record[8 * 40 + 1], trace().map(|(_, u)| u).fold(0.0, f64::max)));
    assert_eq!(Some(arrival), trace().find(|(_, u)| *u > 0.01).map(|(time, _)| time));
}

#[test]
fn a_resumed_shot_has_the_same_files() {
    let desk = Desk::with(SHOT);
    desk.run("--out whole", 0);
    desk.run("--out out --set time.end=5", 0);
    desk.run("--out out --resume --set domain.patch=[4,9]", 0);
    let [whole, resumed] = ["whole", "out"].map(|folder| desk.results(folder));
    assert!(whole.keys().eq(resumed.keys()));
    whole.iter().zip(resumed.values()).for_each(|((name, a), b)| assert!(a == b, "{name} differs"));
}

#[test]
fn a_shot_goes_on_to_any_end_but_not_without_its_rows() {
    let desk = Desk::with(&SHOT.replace(r#"name = "far""#, r#"name = "=1+1""#));
    desk.run("--out out --set time.end=5", 0);
    let longer = desk.run("--out out --resume --set time.end=6.1", 0);
    assert!(longer["time"] == 6.25 && longer["warnings"].to_string().contains("6.25"), "{longer}");
    assert!(desk.read("out/gauges.csv").contains("\n'=1+1,6.25,"));
    std::fs::remove_file(desk.path("out/receivers/line%2F1.rows")).unwrap();
    assert!(desk.run("--out out --resume", 2).to_string().contains("is missing"));
    assert_eq!(array(&desk, "out/receivers/line%2F1.npy").0, [26, 8]);
}
