//! Data that is wrong or ambiguous, and what is said about it.

use patchflux::prelude::*;

use crate::{assert_refused, doubles, esri, npy, plane, raster, square, table};

const GRID: &str = "ncols 3\nnrows 2\nxllcorner 0\nyllcorner 0\ncellsize 1\nnodata_value -1\n1 2 3\n4 5 6\n";

fn sampled(bytes: impl AsRef<[u8]>) -> Result<Vec<f64>, Error> {
    raster(bytes)?.sample(&square(2.0, 2))
}

#[test]
fn a_bad_esri_grid_is_refused_at_its_line() {
    for (right, wrong, words) in [
        ("4 5 6\n", "", "data:7: the file ends after 3 values, before row 2, column 1"),
        ("1 2 3\n4 5 6\n", "1\n2\n3\n4\n", "data:10: the file ends after 4 values, before row 2, column 2"),
        ("4 5 6\n", "4 5 6\n7 8 9\n", "data:9: the file goes on to 9 values"),
        ("1 2 3", "1 2", "data:7: this row has 2 values"),
        ("1 2 3\n4 5 6", "1 2\n3 4\n5 6", "data:7: each line has 2 values"),
        ("1 2 3", "1 2,5 3", "data:7: a comma here may lie inside a number"),
        ("1 2 3\n4 5 6", "1,5\n2,5\n3,5\n4,5\n5,5\n6,5", "with a decimal point"),
        ("1 2 3", "l 2 3", "data:7: `l` is not a number"),
        ("5 6", "5 1e999", "data:8: `1e999` is not a finite number"),
        ("5 6", "5 1.#INF", "data:8: `1.#INF` is not a number"),
        ("cellsize 1", "cellsize 1,5", "data:5: `cellsize` takes one number; write numbers with a decimal point"),
        ("cellsize 1", "cellsize -1", "data:5: `cellsize` must be above 0"),
        ("cellsize 1\n", "", "data:6: the header has ended without `cellsize`"),
        ("nodata_value", "no_data", "data:6: `no_data` is not a number, nor a key"),
        ("nrows 2", "nrows 2.5", "data:2: `nrows` must be a whole number"),
        ("yllcorner 0", "yllcorner 0\nyllcenter 0", "data:5: an earlier line"),
        ("xllcorner 0", "xllcorner 1e300", "cannot be told apart"),
        ("3\nnrows 2", "4000000000\nnrows 4000000000", "data:1: 4000000000 columns by 4000000000 rows cannot fit"),
        ("4 5 6", "4 -1 6", "data: there is a hole inside the domain, at x = 1.5, y = 0.5: row 2, column 2"),
        ("-1\n1 2", "-3.4028235e38\n-3.402823466e38 2", "row 1, column 1 holds the no-data value"),
        ("nodata_value -1\n1", "-9999", "row 1, column 1 holds the no-data value"),
        ("yllcorner 0", "yllcorner 0.25", "data spans x = 0 to 3, y = 0.25 to 2.25, but the domain is x = 0 to 2"),
    ] {
        assert_refused(sampled(GRID.replacen(right, wrong, 1)), &[words]);
    }
}

#[test]
fn a_hole_or_a_corner_that_no_cell_centre_meets_is_refused_too() -> Result<(), Error> {
    let pinhole = esri([0.0; 2], 0.125, [16, 16], |x, y| if x + y < 0.2 { -9999.0 } else { 1.0 });
    assert_refused(sampled(pinhole), &["at x = 0.0625, y = 0.0625: row 16, column 1"]);
    let [tall, wide] = [[7, 8], [8, 7]].map(|counts| raster(esri([0.0; 2], 0.25, counts, plane)));
    assert_refused(tall?.merged(wide?).sample(&square(2.0, 2)), &["does not cover the domain at x = 1.87", "y = 1.87"]);
    Ok(())
}

#[test]
fn a_bad_table_is_refused_at_its_line() {
    let good = format!("x y z\n{}", table(&[0.0, 2.0], &[0.0, 2.0], plane));
    for (right, wrong, words) in [
        ("2 2 22\n", "", "hole inside the domain, at x = 2, y = 2: no row gives a number"),
        ("2 2 22", "2 2 NaN", "hole inside the domain, at x = 2, y = 2"),
        ("2 2 22", "2 2", "data:5: the number of values is 2 here, but 3 in the first row"),
        ("2 2 22", "2,,2,22", "data:5: a cell is empty"),
        ("2 2 22", "2 nan 22", "data:5: NaN stands where"),
        ("2 2 22", "2 2 22\n0 2 7", "data:6: this row has the value 7, but line 3 has 20"),
        ("0 0 0", "0;0;0,5", "data:2: a comma here may lie inside a number"),
        ("0 0 0", "0,0,\"1,500\"", "data:2: a comma here may lie inside a number"),
        ("0 0 0", "N/A 0 0", "data:2: `N/A` is not a number"),
        ("0 0 0", "#DIV/0! 0 0", "data:2: `#DIV/0!` is not a number"),
        ("0 2 20", "#N/A 2 20", "data:3: `#N/A` is not a number"),
        ("0 2 20", "0 2 20%", "data:3: `20%` is not a number"),
        ("0 2 20", "0 2 \0\0", "this is not text"),
    ] {
        assert_refused(sampled(good.replacen(right, wrong, 1)), &[words]);
    }
    let scattered: String = (0..100).map(|n| format!("{n} {} 1\n", n * 37 % 100)).collect();
    assert_refused(sampled(scattered), &["100 values of x and 100 values of y, so they lie on no grid"]);
    assert_refused(sampled(table(&[0.0, 0.8, 1.6], &[0.0, 2.0], plane)), &["does not cover the domain at x = 1.8"]);
    assert_refused(sampled("0 1\n2 1"), &["a table of 2 columns is 1D, but the domain is 2D"]);
    assert_refused(sampled("x y z\n"), &["data: there is no row of numbers"]);
}

#[test]
fn a_mistake_deep_in_a_large_file_has_its_line_with_any_line_ends() {
    for end in ["\n", "\r\n", "\r"] {
        let row = |time| format!("{time} {}{end}", if [300_000, 390_000].contains(&time) { "O" } else { "0" });
        let text: String = (1..400_000).map(row).collect();
        assert_refused(Series::parse("data", text.as_bytes()), &["data:300000: `O` is not a number"]);
    }
}

#[test]
fn a_bad_series_is_refused_at_its_line() {
    for (text, words) in [
        ("t,eta\n0,5,1,5\n1,5,2,5", "data:2: the number of values in a row is 4, but a series has two columns"),
        ("0\t1\n0,5\t2", "data:2: a comma here"),
        ("t eta\nO.0 1\n1 2\n2 3", "data:2: `O.0` is not a number"),
        ("0 1\n1 nan", "data:2: NaN stands where"),
        ("0 1\n1 2\n1 3", "data:3: this row has the value 3, but line 2 has 2"),
        ("0 1\n0 1", "data:1: a series needs at least two times"),
        ("0 1\n1 2\nend", "data:3: `end` is not a number"),
    ] {
        assert_refused(Series::parse("data", text.as_bytes()), &[words]);
    }
}

#[test]
fn a_bad_array_is_refused() {
    let empty = |descr, shape| npy(descr, "False", shape, []);
    for (bytes, words) in [
        (doubles("2, 2", &[1.0; 3]), "needs 32 bytes, but 24 follow"),
        (doubles("2, 2", &[1.0; 5]), "needs 32 bytes, but 40 follow"),
        (empty("'<f8'", "4294967296, 4294967296"), "but 0 follow"),
        (doubles("2, 2", &[1.0, 1.0, f64::INFINITY, 1.0]), "at x = 0.5, y = 1.5: the element [1, 0] is not finite"),
        (doubles("4,", &[1.0; 4]), "an array of shape [4] is 1D, but the domain is 2D"),
        (empty("'<f8'", "0, 2"), "none empty"),
        (empty("'<c16'", "2, 2"), "the array's type is `<c16`"),
        (empty("[('a', '<f8')]", "2, 2"), "records or objects"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".into(), "damaged or cut short"),
    ] {
        assert_refused(sampled(bytes), &["data: ", words]);
    }
}
