//! Saving a call in the middle, and coming back to that place on any number of ranks.
//!
//! The host program's own state is not saved. It runs again from its start with the launches left out, and is told what they had
//! answered, and what it had read of their results.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use loopcast_cluster::World;
use serde::{Deserialize, Serialize};

use super::arrays::{Array, Devices, Filed};
use crate::memory::{Ranges, Span, raw_bytes};

/// The file has this, the length and hash of its header, the header, and then the arrays that the call may write.
const MAGIC: &[u8] = b"loopcast checkpoint 1\n";
const PREAMBLE_BYTES: usize = MAGIC.len() + 8 + blake3::OUT_LEN;
const MOST_LOGGED_BYTES: usize = 256 << 20;
const ENTRY_BYTES: usize = 64;

/// What the host program has learnt in one step.
#[derive(Serialize, Deserialize)]
pub enum Entry {
    Results(Vec<u64>),
    RequirementFailed,
    /// An array's number, an offset, and bytes.
    Read(Vec<(usize, usize, serde_bytes::ByteBuf)>),
}

#[derive(Default, Serialize, Deserialize)]
struct Header {
    job: String,
    /// The step that comes next, and the fingerprint of its launch.
    step: u64,
    launch: u64,
    /// The numbers of the arrays that follow.
    arrays: Vec<usize>,
    /// By step. A launch that just passed has no entry.
    log: BTreeMap<u64, Entry>,
}

/// A call's checkpoints.
pub struct Checkpoints {
    path: PathBuf,
    seconds: f64,
    last: Instant,
    header: Header,
    /// The file that is being resumed from, and where its arrays start.
    resumed: Option<(Arc<File>, u64)>,
    /// Each offer and each use of memory by the host is a step.
    step: u64,
    /// What launches have written since the host last looked.
    unseen: Ranges,
    logged_bytes: usize,
}

fn read_header(mut file: &File) -> io::Result<Result<(Header, u64), &'static str>> {
    let mut preamble = Vec::new();
    file.take(PREAMBLE_BYTES as u64).read_to_end(&mut preamble)?;
    let Some((length, hash)) = preamble.strip_prefix(MAGIC).and_then(|rest| rest.split_first_chunk()) else {
        return Ok(Err("it is not a checkpoint"));
    };
    let mut bytes = Vec::new();
    (&mut file).take(u64::from_le_bytes(*length).min(2 * MOST_LOGGED_BYTES as u64)).read_to_end(&mut bytes)?;
    let header = postcard::from_bytes(&bytes).ok().filter(|_| blake3::hash(&bytes) == *hash);
    Ok(header.map(|header| (header, (PREAMBLE_BYTES + bytes.len()) as u64)).ok_or("it is damaged"))
}

impl Checkpoints {
    /// They are written to a file about every so many seconds. If that exists, the call resumes from it. `job` stands for all
    /// that the answer depends on.
    pub fn open(path: &Path, seconds: f64, job: String) -> Result<Self, String> {
        let refusal = |why: &dyn std::fmt::Display| {
            format!("cannot resume from {}: {why}; name another file, or remove it to start afresh", path.display())
        };
        let (mut header, mut resumed) = (Header { job, ..Header::default() }, None);
        match path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Ok(found) if !found.is_file() => return Err(refusal(&"it is not a regular file")),
            _ => {
                let file = File::open(path).map_err(|cause| refusal(&cause))?;
                let (found, start) =
                    read_header(&file).map_err(|cause| refusal(&cause))?.map_err(|why| refusal(&why))?;
                if found.job != header.job {
                    return Err(refusal(
                        &"it was made from another source, other inputs or another release of loopcast",
                    ));
                }
                (header, resumed) = (found, Some((Arc::new(file), start)));
            }
        }
        let (last, unseen, logged_bytes) =
            (Instant::now(), Ranges::default(), resumed.as_ref().map_or(0, |it| it.1 as usize));
        Ok(Self { path: path.into(), seconds, last, header, resumed, step: 0, unseen, logged_bytes })
    }

    /// Whether the call has yet to come back to its checkpoint.
    pub fn is_resuming(&self) -> bool {
        self.resumed.is_some()
    }

    pub(super) fn is_due(&self) -> bool {
        self.last.elapsed().as_secs_f64() >= self.seconds
    }

    pub(super) fn take_step(&mut self) {
        self.step += 1;
    }

    /// If this step lies before the checkpoint, its entry.
    pub(super) fn recall(&self) -> Option<Option<&Entry>> {
        (self.is_resuming() && self.step < self.header.step).then(|| self.header.log.get(&self.step))
    }

    pub(super) fn log(&mut self, entry: Entry) -> Result<(), String> {
        self.logged_bytes += ENTRY_BYTES
            + match &entry {
                Entry::Results(words) => size_of_val(&words[..]),
                Entry::Read(runs) => runs.iter().map(|(.., bytes)| ENTRY_BYTES + bytes.len()).sum(),
                Entry::RequirementFailed => 0,
            };
        self.header.log.insert(self.step, entry);
        match self.logged_bytes > MOST_LOGGED_BYTES {
            true => Err("--checkpoint has had to keep over 256 MiB of what sequential code reads; a sequential loop reads all of each of its arrays".into()),
            false => Ok(()),
        }
    }

    pub(super) fn launch_writes(&mut self, written: &Ranges) {
        self.unseen.add(written);
    }

    /// The host has some bytes to itself, and is about to use them.
    pub(super) fn host_uses(&mut self, ranges: &Ranges, arrays: &[Array]) -> Result<(), String> {
        if let Some(entry) = self.recall() {
            for (number, offset, bytes) in if let Some(Entry::Read(runs)) = entry { &runs[..] } else { &[] } {
                // SAFETY: it is an array, and no launch has run.
                let array = arrays.get(*number).map(|array| unsafe { &mut *raw_bytes(&array.span) });
                let place = array.and_then(|array| array.get_mut(*offset..)?.get_mut(..bytes.len()));
                place.ok_or_else(|| self.misfit())?.copy_from_slice(bytes);
            }
            return Ok(());
        }
        let (new, mut runs) = (self.unseen.within(ranges), Vec::new());
        self.unseen.remove(&new);
        for (number, Array { span, .. }) in arrays.iter().enumerate() {
            // SAFETY: the bytes are an array's, and are current on the host.
            let copy = |run: Span| (number, run.start - span.start, unsafe { &*raw_bytes(&run) }.to_vec().into());
            runs.extend(new.clipped(span).runs().map(copy));
        }
        if runs.is_empty() { Ok(()) } else { self.log(Entry::Read(runs)) }
    }

    pub(super) fn misfit(&self) -> String {
        format!("cannot resume from {}: it does not fit this call; remove it to start afresh", self.path.display())
    }

    /// Where the saved arrays are in a file, and where that ends.
    fn places(&self, arrays: &[Array], file: &Arc<File>, mut offset: u64) -> (Vec<(usize, Filed)>, u64) {
        let mut places = Vec::new();
        for (number, array) in arrays.iter().enumerate().filter(|(number, _)| self.header.arrays.contains(number)) {
            places.push((number, Filed { file: file.clone(), offset, name: self.path.display().to_string() }));
            offset += array.span.len() as u64;
        }
        (places, offset)
    }

    /// If the call has just come back to its checkpoint, gives the arrays their saved values.
    pub(super) fn arrive(&mut self, world: &World, arrays: &mut [Array], launch: u64) -> Result<(), String> {
        let Some((file, start)) = self.resumed.take() else { return Ok(()) };
        let (places, end) = self.places(arrays, &file, start);
        if (self.step, launch) != (self.header.step, self.header.launch) {
            return Err(self.misfit());
        } else if !file.metadata().is_ok_and(|found| found.len() == end) {
            return Err(format!(
                "cannot resume from {}: it is truncated; remove it to start afresh",
                self.path.display()
            ));
        }
        for (number, filed) in places {
            arrays[number] = Array::new(world, arrays[number].span.clone(), Some(filed));
            self.unseen.extend([arrays[number].span.clone()]);
        }
        self.last = Instant::now();
        Ok(())
    }

    /// Has all ranks save some arrays, before a launch. The old file stays until the new one is whole.
    pub(super) fn save(
        &mut self,
        world: &World,
        (arrays, written): (&mut [Array], Vec<usize>),
        devices: Devices,
        launch: u64,
    ) -> Result<(), String> {
        (self.header.step, self.header.launch, self.header.arrays) = (self.step, launch, written);
        let header = postcard::to_stdvec(&self.header).map_err(|error| error.to_string())?;
        let (partial, meet) = (self.partial(), || world.meet_for("is saving a checkpoint", &header.len()));
        let cannot = |cause| format!("cannot write {}: {cause}; all ranks must be able to", partial.display());
        if world.rank() == 0 {
            let start =
                [MAGIC, &(header.len() as u64).to_le_bytes(), blake3::hash(&header).as_bytes(), &header].concat();
            File::create(&partial).and_then(|mut file| file.write_all(&start)).map_err(cannot)?;
        }
        // The logs of unlike processors may differ in the signs of NaNs, and so in length.
        let header_bytes = meet()?[0];
        let file = Arc::new(File::options().read(true).write(true).open(&partial).map_err(cannot)?);
        let (places, _) = self.places(arrays, &file, (PREAMBLE_BYTES + header_bytes) as u64);
        places.iter().try_for_each(|(number, place)| arrays[*number].save(place, devices))?;
        file.sync_all().map_err(cannot)?;
        meet()?;
        if world.rank() == 0 {
            fs::rename(&partial, &self.path).map_err(cannot)?;
        }
        // On a network's file system the old file is gone, even for those who have it open.
        places.into_iter().for_each(|(number, place)| arrays[number].filed = Some(place));
        self.last = Instant::now();
        Ok(())
    }

    /// Where the next one is written. A job that is killed leaves it for the next to write over.
    fn partial(&self) -> PathBuf {
        let mut name = OsString::from(".loopcast-");
        name.push(self.path.file_name().unwrap_or_default());
        self.path.with_file_name(name)
    }

    /// Removes the files, once the call's results are safe.
    pub(super) fn remove(&self) {
        for path in [&self.path, &self.partial()] {
            let _ = fs::remove_file(path);
        }
    }
}
