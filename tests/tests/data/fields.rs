//! Where each format puts its values, and how files are resampled and joined.

use patchflux::prelude::*;
use patchflux_tests::harness::seeds;
use patchflux_tests::random::generator;
use rand::Rng;

use crate::{assert_field, assert_refused, doubles, esri, npy, plane, raster, rows, square, table};

#[test]
fn every_header_puts_a_plane_in_the_same_place() -> Result<(), Error> {
    let (body, mesh) = (rows([-1.0, 2.0], 0.5, [8, 6], plane), Mesh::new(&[-0.75, 2.25], &[2.75, 4.75], &[9, 7])?);
    for header in [
        "ncols 8\nnrows 6\nxllcorner -1\nyllcorner 2\ncellsize 0.5\nNODATA_value -9999\n",
        "NCOLS 8\nNROWS 6\nXLLCENTER -0.75\nYLLCENTER 2.25\nCELLSIZE 0.5\n",
        "A title of 2 lines\nand more\nnrows = 6\nncols = 8\ndy 0.5\ndx 0.5\nxllcorner -1\nyllcentre 2.25\n",
        "  8  ncols\n  6  nrows\n-7.5e-01  xlower\n2.25D+00  ylower\n0.5 0.5  cellsize\n-9999  nodata_value\n",
    ] {
        for body in [body.clone(), body.replace(' ', "\n"), body.replace('\n', " ")] {
            assert_field(&mesh, &raster(format!("{header}{body}"))?.sample(&mesh)?, plane, 1e-13);
        }
    }
    let oblong = raster("ncols 2\nnrows 2\nxllcorner 0\nyllcorner 0\ndx 1\ndy 3\n1 2\n3 4")?;
    assert_eq!(oblong.sample(&Mesh::new(&[0.0; 2], &[2.0, 6.0], &[2, 2])?)?, [3.0, 4.0, 1.0, 2.0]);
    Ok(())
}

#[test]
fn a_long_first_row_is_no_title_wherever_its_numbers_fall() -> Result<(), Error> {
    for indent in 0..7 {
        let text = format!("ncols 999\nnrows 1\nxllcorner 0\nyllcorner 0\ncellsize 1\n{:indent$}", "");
        assert_eq!(raster(text + &"-1e+02 ".repeat(999))?.sample(&square(1.0, 1))?, [-100.0]);
    }
    Ok(())
}

#[test]
fn a_table_may_be_uneven_and_its_header_orders_its_columns() -> Result<(), Error> {
    let (mesh, xs, ys) = (square(1.0, 7), [0.0, 0.1, 0.7, 1.0], [-2.0, 0.3, 1.5]);
    let swapped = format!("Latitude, Longitude, depth [m]\n{}", table(&ys, &xs, |y, x| plane(x, y)));
    let rounded = table(&xs, &ys, plane).replacen(" 0.3 ", " 0.30000000000000004 ", 1);
    for text in [table(&xs, &ys, plane), swapped, rounded] {
        assert_field(&mesh, &raster(text)?.sample(&mesh)?, plane, 1e-13);
    }
    let corners: String = (0..8).map(|n| format!("{} {} {} {n}\n", n & 1, n >> 1 & 1, n >> 2)).collect();
    let cube = Mesh::new(&[0.0; 3], &[1.0; 3], &[2, 1, 4])?;
    assert!(raster(corners)?.sample(&cube)?.into_iter().eq(cube.positions().map(|[x, y, z]| x + 2.0 * y + 4.0 * z)));
    Ok(())
}

#[test]
fn cells_that_make_up_the_domain_cover_it_and_their_edge_values_hold() -> Result<(), Error> {
    let (ramp, centres) = (|x: f64, y: f64| plane(x.clamp(0.5, 1.5), y.clamp(0.5, 1.5)), [0.5, 1.5]);
    let array = doubles("2, 2", &[5.5, 6.5, 15.5, 16.5]);
    for bytes in [esri([0.0; 2], 1.0, [2, 2], plane).into(), table(&centres, &centres, plane).into(), array] {
        assert_field(&square(2.0, 8), &raster(bytes)?.sample(&square(2.0, 8))?, ramp, 1e-14);
    }
    let thirds = raster(esri([0.0; 2], 0.333333, [3, 3], |_, _| 2.0))?;
    assert_eq!(thirds.sample(&square(1.0, 4))?, [2.0; 16]);
    Ok(())
}

#[test]
fn an_array_of_the_meshs_shape_comes_through_to_the_bit_in_either_order() -> Result<(), Error> {
    for seed in seeds(60) {
        let (random, dimensions) = (&mut generator(seed), 1 + seed as usize % 3);
        let cells: Vec<usize> = (0..dimensions).map(|_| random.random_range(1..12)).collect();
        let lower: Vec<f64> = cells.iter().map(|_| random.random_range(-1e6..1e6)).collect();
        let upper: Vec<f64> = lower.iter().map(|lower| lower + random.random_range(0.01..9.0)).collect();
        let mesh = Mesh::new(&lower, &upper, &cells)?;
        let bits: Vec<u64> = mesh.positions().map(|_| random.random::<u64>() & !(1 << 52)).collect();
        let shape: String = cells.iter().rev().map(|count| format!("{count},")).collect();
        let [nx, ny, nz] = [0, 1, 2].map(|axis| cells.get(axis).copied().unwrap_or(1));
        let by_column = (0..bits.len()).map(|n| bits[n / (ny * nz) + nx * (n / nz % ny + ny * (n % nz))]);
        for bytes in [
            npy("'<f8'", "False", &shape, bits.iter().flat_map(|own| own.to_le_bytes())),
            npy("'>f8'", "True", &shape, by_column.flat_map(u64::to_be_bytes)),
        ] {
            assert!(raster(bytes)?.sample(&mesh)?.into_iter().map(f64::to_bits).eq(bits.iter().copied()), "{seed}");
        }
    }
    Ok(())
}

#[test]
fn an_array_may_have_any_real_type_in_either_byte_order() -> Result<(), Error> {
    let mesh = Mesh::new(&[0.0], &[1.0], &[1])?;
    let floats =
        [("f2", vec![0, 0xc1], -2.5), ("f4", 0.1f32.to_le_bytes().into(), 0.1f32.into()), ("b1", vec![1], 1.0)];
    let integers =
        [("i1", "u1", 1), ("i2", "u2", 2), ("i4", "u4", 4), ("i8", "u8", 8)].map(|(signed, unsigned, size)| {
            let bytes = Vec::from(&(-3i64).to_le_bytes()[..size]);
            [(signed, bytes.clone(), -3.0), (unsigned, bytes, 256f64.powi(size as i32) - 3.0)]
        });
    let long = cfg!(target_arch = "x86_64").then(|| ("f16", (0xabcd_c000_a000_u128 << 48).to_le_bytes().into(), -2.5));
    for (element, bytes, value) in floats.into_iter().chain(long).chain(integers.into_iter().flatten()) {
        for (order, bytes) in [('<', bytes.clone()), ('>', bytes.into_iter().rev().collect())] {
            assert_eq!(raster(npy(&format!("'{order}{element}'"), "False", "1,", bytes))?.sample(&mesh)?, [value]);
        }
    }
    Ok(())
}

#[test]
fn the_finest_file_wins_and_a_coarser_one_fills_its_holes() -> Result<(), Error> {
    let (mesh, is_hole) = (square(4.0, 16), |x: f64, y: f64| (x, y) == (1.375, 2.625));
    let coarse = raster(table(&[0.0, 4.0], &[0.0, 4.0], plane))?;
    let middle = raster(esri([0.0; 2], 1.0, [2, 4], |_, _| -1.0))?;
    let fine = raster(esri([1.0, 2.0], 0.25, [8, 4], |x, y| if is_hole(x, y) { -9999.0 } else { -2.0 }))?;
    let expected = |x: f64, y: f64| match x {
        1.0..3.0 if y.floor() == 2.0 && !is_hole(x, y) => -2.0,
        ..2.0 => -1.0,
        _ => plane(x, y),
    };
    for order in [[&coarse, &middle, &fine], [&fine, &coarse, &middle]] {
        let merged = order.into_iter().cloned().reduce(Raster::merged).unwrap();
        assert_field(&mesh, &merged.sample(&mesh)?, expected, 1e-13);
    }
    Ok(())
}

#[test]
fn tiles_cover_a_domain_together_but_not_with_a_gap() -> Result<(), Error> {
    let tiles = |second: f64| {
        let [west, east] = [0.0, second].map(|x| raster(esri([x, 0.0], 1.0, [2, 4], |_, _| x)));
        west?.merged(east?).sample(&square(4.0, 2))
    };
    assert_eq!(tiles(2.0)?, [0.0, 2.0, 0.0, 2.0]);
    assert_refused(tiles(2.5), &["does not cover the domain at x = 2.25"]);
    Ok(())
}

#[test]
fn holes_outside_the_domain_do_no_harm() -> Result<(), Error> {
    let framed = esri([-1.0; 2], 1.0, [4, 4], |x, y| if x.min(y) < 0.0 || x.max(y) > 2.0 { -9999.0 } else { 3.0 });
    assert_eq!(raster(framed)?.sample(&square(2.0, 8))?, [3.0; 64]);
    Ok(())
}

#[test]
fn longitudes_count_round_on_a_globe() {
    let east = |x: f64| x.rem_euclid(360.0);
    let world = raster(esri([-180.0, 0.0], 2.0, [180, 5], |x, y| plane(east(x), y))).unwrap();
    let harbour = raster(esri([-160.0, 2.0], 1.0, [4, 4], |_, _| -1.0)).unwrap();
    let with_harbour =
        |x, y| if (200.0..204.0).contains(&east(x)) && (2.0..6.0).contains(&y) { -1.0 } else { plane(east(x), y) };
    for west in [170.0, -190.0] {
        let flat = patchflux::Mesh::new(&[west, 0.0], &[west + 40.0, 10.0], &[20, 5]).unwrap();
        assert_refused(world.sample(&flat), &["does not cover"]);
        let globe = flat.with_coordinates(patchflux::Coordinates::EARTH).unwrap();
        assert_field(&globe, &world.clone().merged(harbour.clone()).sample(&globe).unwrap(), with_harbour, 1e-12);
    }
}
