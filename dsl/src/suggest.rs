//! What to tell a user who wrote an unknown word.

/// The most alternatives that a message lists.
const MAX_LISTED: usize = 24;

/// The end of a message about an unknown `word`: the choice that it is a slip for, or else the choices.
///
/// ```
/// assert_eq!(patchflux_dsl::suggest("cfll", ["end", "cfl"]), "did you mean `cfl`?");
/// assert_eq!(patchflux_dsl::suggest("stop", ["end", "cfl"]), "the choices are `end`, `cfl`");
/// ```
pub fn suggest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    let choices: Vec<&str> = choices.into_iter().collect();
    let word = word.to_lowercase();
    let slips = |choice: &str| {
        let allowed = ((choice.len().max(word.len()) + 1) / 3).min(3);
        let comparable = choice.len().abs_diff(word.len()) <= allowed && word.len() <= 100;
        comparable.then(|| strsim::osa_distance(&word, &choice.to_lowercase())).filter(|&count| count <= allowed)
    };
    match choices.iter().filter_map(|choice| Some((slips(choice)?, choice))).min_by_key(|&(count, _)| count) {
        Some((_, choice)) => format!("did you mean `{choice}`?"),
        None if choices.is_empty() => "there are none here".into(),
        None => {
            let more = if choices.len() > MAX_LISTED { ", ..." } else { "" };
            format!("the choices are `{}`{more}", choices[..choices.len().min(MAX_LISTED)].join("`, `"))
        }
    }
}
