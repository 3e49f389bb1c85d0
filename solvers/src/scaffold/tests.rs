use std::fs;
use std::path::Path;

use super::{create, dependency, source};
use crate::Error;

fn write(root: &Path, files: &[(&str, &str)]) {
    for (path, text) in files {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), text).unwrap();
    }
}

#[test]
fn a_git_checkout_gives_its_url_and_revision() {
    let (home, revision) = (tempfile::tempdir().unwrap(), "0123456789abcdef0123456789abcdef01234567");
    let checkout = home.path().join("git/checkouts/patchflux-89ab/0123456");
    let head = [(".git/HEAD", "ref: refs/heads/master\n"), (".git/refs/heads/master", &format!("{revision}\n"))];
    write(&checkout, &[&head[..], &[(".cargo-ok", ""), ("solvers/Cargo.toml", "")]].concat());
    let found = || source::dependency(&checkout.join("solvers"), "0.1.0");
    assert_eq!(found(), [("path", checkout.join("solvers").display().to_string())]);

    let url = "https://example.org/lab/patchflux";
    for line in [format!("ffff\t\t{url}\n"), format!("ffff\tnot-for-merge\tbranch 'main' of {url}\n")] {
        write(home.path(), &[("git/db/patchflux-89ab/FETCH_HEAD", &line)]);
        assert_eq!(found(), [("git", url.into()), ("rev", revision.into())]);
    }
}

#[test]
fn a_package_from_a_registry_gives_its_version_and_any_other_index() {
    let folder = tempfile::tempdir().unwrap();
    let (table, index) = ("[dependencies.patchflux-dsl]\nversion = \"0.1.0\"\n", "sparse+https://example.org/index/");
    let other = format!("{table}\n[dependencies.png]\nregistry-index = \"{index}\"\n");
    write(folder.path(), &[(".cargo-ok", ""), ("Cargo.toml.orig", ""), ("Cargo.toml", &other)]);
    assert_eq!(source::dependency(folder.path(), "0.1.0"), [("version", "0.1.0".into())]);
    write(folder.path(), &[("Cargo.toml", &format!("{table}registry-index = \"{index}\"\n"))]);
    assert_eq!(source::dependency(folder.path(), "0.1.0")[1], ("registry-index", index.into()));
}

#[test]
fn an_unpacked_archive_gives_the_packages_beside_it_too() {
    let (root, version) = (tempfile::tempdir().unwrap(), env!("CARGO_PKG_VERSION"));
    let [package, dsl] = ["patchflux", "patchflux-dsl"].map(|name| root.path().join(format!("{name}-{version}")));
    write(&package, &[("Cargo.toml", "[dependencies.patchflux-dsl]\n[dependencies.png]\n"), ("Cargo.toml.orig", "")]);
    write(&dsl, &[("Cargo.toml", "")]);
    let keys = dependency(&[("path", package.to_str().unwrap())]).unwrap();
    let manifest: toml::Table = format!("patchflux = {keys}").parse().unwrap();
    assert_eq!(manifest["patch"]["crates-io"]["patchflux-dsl"]["path"].as_str(), dsl.to_str());
}

#[test]
#[cfg(unix)]
fn any_path_stays_text_and_one_that_is_gone_is_refused() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("it's \"odd\"\\ \n[ü] # }");
    let keys = [("path", folder.to_str().unwrap())];
    assert!(dependency(&keys).unwrap_err().to_string().contains("is gone"));
    write(&folder, &[("Cargo.toml", "")]);
    let manifest: toml::Table = format!("patchflux = {}", dependency(&keys).unwrap()).parse().unwrap();
    assert_eq!(manifest["patchflux"]["path"].as_str(), folder.to_str());
}

#[test]
fn bad_names_and_existing_folders_are_refused_untouched() {
    let parent = tempfile::tempdir().unwrap();
    for name in ["2d", "-x", "a b", "a\"b", "a.b", "_", "fn", "test", "proc-macro", "deps", "patchflux", ".."] {
        let Err(Error::Input(message)) = create(&parent.path().join("new").join(name)) else { panic!("{name}") };
        assert!(message.contains(name) && message.contains("its name"), "{message}");
    }
    assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 0);
    write(parent.path(), &[("taken/README.md", "mine")]);
    assert!(matches!(create(&parent.path().join("taken")), Err(Error::Input(why)) if why.contains("exists already")));
    assert_eq!(fs::read_to_string(parent.path().join("taken/README.md")).unwrap(), "mine");
}
