//! Notices that the console file has been saved. It looks at the text, so it does not matter how an editor saves.

use std::path::PathBuf;

use anyhow::Result;

use crate::console::text_of;

/// An editor may remove a file, empty it or write half of it on the way. So what is seen must last this many looks.
const LOOKS: usize = 3;

/// A file's text, or why it cannot be read.
type Sight = Result<String, String>;

pub struct Watch {
    file: PathBuf,
    reported: Sight,
    latest: Sight,
    looks: usize,
}

impl Watch {
    pub fn new(file: PathBuf, text: String) -> Self {
        Self { file, reported: Ok(text.clone()), latest: Ok(text), looks: LOOKS }
    }

    /// Looks once, and gives the new text when a change has settled.
    pub fn look(&mut self) -> Option<Result<String>> {
        let sight = text_of(&self.file).map_err(|error| format!("{error:#}"));
        self.looks = if sight == self.latest { self.looks.saturating_add(1) } else { 1 };
        self.latest = sight;
        (self.looks == LOOKS && self.latest != self.reported).then(|| {
            self.reported = self.latest.clone();
            self.latest.clone().map_err(anyhow::Error::msg)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_the_end_of_a_save_is_seen() {
        let folder = tempfile::tempdir().unwrap();
        let (file, other) = (folder.path().join("a"), folder.path().join("b"));
        let mut watch = Watch::new(file.clone(), "old".into());
        let mut seen = |looks| (0..looks).filter_map(|_| watch.look()).map(|it| it.ok()).collect::<Vec<_>>();
        assert_eq!(seen(2), []);
        for part in ["", "ne"] {
            fs::write(&file, part).unwrap();
            assert_eq!(seen(2), []);
        }
        fs::write(&file, "new").unwrap();
        assert_eq!(seen(9), [Some("new".into())]);
        fs::write(&other, "renamed").unwrap();
        fs::rename(&other, &file).unwrap();
        assert_eq!(seen(9), [Some("renamed".into())]);
        fs::remove_file(&file).unwrap();
        assert_eq!(seen(9), [None]);
    }
}
