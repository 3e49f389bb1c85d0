//! Users' names as identifiers of C, C++ and Python.

use std::collections::HashSet;

/// Keywords, and the lower-case names that compilers and the C library define as macros.
const RESERVED: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t \
    char32_t class co_await co_return co_yield compl complex concept const const_cast consteval constexpr constinit \
    continue decltype default delete do double dynamic_cast else enum errno explicit export extern false float for \
    friend goto if inline int linux long mutable namespace new noexcept not not_eq nullptr operator or or_eq private \
    protected public register reinterpret_cast requires restrict return short signed sizeof static static_assert \
    static_cast stderr stdin stdout struct switch template this thread_local throw true try typedef typeid typename \
    typeof union unix unsigned using virtual void volatile wchar_t while xor xor_eq False None NULL True";

/// Gives out identifiers, no two alike.
pub(super) struct Namer(HashSet<String>);

impl Namer {
    /// One that keeps clear of the `taken` words too.
    pub fn new(taken: &str) -> Self {
        Self(RESERVED.split(' ').chain(taken.split(' ')).map(String::from).collect())
    }

    /// `text` if that will do, and otherwise something like it.
    pub fn name(&mut self, text: &str) -> String {
        let words: Vec<&str> = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty()).collect();
        let mut stem = words.join("_");
        if !stem.starts_with(char::is_alphabetic) {
            stem.insert(0, 'n');
        }
        let others = (2..).map(|number| format!("{stem}_{number}"));
        [stem.clone()].into_iter().chain(others).find(|name| self.0.insert(name.clone())).expect("numbers never end")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_text_gives_a_new_identifier() {
        let mut namer = super::Namer::new("origin");
        let names = ["rho", "int", "origin", "a*/ b\n#", "a-b", "3d", "ρ", ""].map(|text| namer.name(text));
        assert_eq!(names, ["rho", "int_2", "origin_2", "a_b", "a_b_2", "n3d", "n", "n_2"]);
    }
}
