//! `new`.

use crate::{Desk, assert_mentions, finish, reply, text};

#[test]
fn a_new_crate_is_named_after_its_folder_and_replaces_nothing() {
    let desk = Desk::with("");
    let printed = finish(&mut desk.command("new work/my-flow"), 0).stdout;
    assert!(text(&printed).contains("work/my-flow") && text(&printed).contains("cargo test"));
    let manifest: toml::Table = desk.read("work/my-flow/Cargo.toml").parse().unwrap();
    assert_eq!(manifest["package"]["name"].as_str(), Some("my-flow"));
    assert_eq!(manifest["dependencies"]["patchflux"]["default-features"].as_bool(), Some(false));
    assert_eq!(manifest["features"]["wgpu"][0].as_str(), Some("patchflux/wgpu"));

    let created = reply(&finish(&mut desk.command("new other --json"), 0));
    let files = created["files"].as_array().unwrap();
    assert!(
        files.contains(&"other/src/lib.rs".into())
            && files.iter().all(|own| desk.path(own.as_str().unwrap()).is_file())
    );

    for (name, words) in [("other", "exists already"), ("3d", "start with a letter"), ("fn", "keyword"), ("", "<NAME>")]
    {
        assert_mentions(&reply(&finish(&mut desk.command(&format!("new {name} --json")), 2)), words);
    }
    assert_eq!(desk.list("."), ["case.toml", "other", "work"]);
}
