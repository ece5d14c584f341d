//! Caches compressed guests by a hash of their inputs. Checkouts can share one cache.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{env, io};

use crate::Result;

const CACHE_VARIABLE: &str = "SKILL_FORGE_GUEST_CACHE";
/// Higher zstd levels take minutes on python3, because build dependencies are not optimised.
const COMPRESSION_LEVEL: i32 = 3;

pub struct Cache {
    pub directory: PathBuf,
    /// The target directory of all nested Cargo runs, so that they reuse each other's build dependencies.
    pub target_directory: PathBuf,
}

/// A hash of a guest's inputs.
#[derive(Default)]
pub struct CacheKey(blake3::Hasher);

impl CacheKey {
    pub fn add_bytes(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.update(&bytes.as_ref().len().to_le_bytes()).update(bytes.as_ref());
    }

    /// Hashes a file, or a directory without its build output, and makes Cargo rerun the script if it changes.
    pub fn add_path(&mut self, path: &Path) -> io::Result<()> {
        println!("cargo::rerun-if-changed={}", path.display());
        self.hash_tree(path)
    }

    fn hash_tree(&mut self, path: &Path) -> io::Result<()> {
        if !path.is_dir() {
            return fs::read(path).map(|contents| self.add_bytes(contents));
        }
        let mut names =
            fs::read_dir(path)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
        names.sort();
        for name in names.iter().filter(|name| *name != "target" && *name != "__pycache__") {
            self.add_bytes(name.as_encoded_bytes());
            self.hash_tree(&path.join(name))?;
        }
        Ok(())
    }
}

impl Cache {
    pub fn open(out_directory: &Path) -> Result<Self> {
        println!("cargo::rerun-if-env-changed={CACHE_VARIABLE}");
        // OUT_DIR is at some depth below <target>/<profile>/build. All profiles share <target>/guests.
        let host_target = out_directory.ancestors().skip_while(|path| !path.ends_with("build")).nth(2);
        let default = host_target.unwrap_or(out_directory).join("guests");
        let directory = env::var_os(CACHE_VARIABLE).map_or(default, PathBuf::from);
        let directory = fs::create_dir_all(&directory).and_then(|()| directory.canonicalize())?;
        Ok(Self { target_directory: directory.join("target"), directory })
    }

    /// Returns the path of the compressed guest. On a cache miss, `build` must return the path of its `.wasm`.
    pub fn get_or_build(
        &self,
        name: &str,
        key: &CacheKey,
        build: impl FnOnce() -> Result<PathBuf>,
    ) -> Result<PathBuf> {
        let path = self.directory.join(format!("{name}-{}.wasm.zst", &key.0.finalize().to_hex()[..24]));
        let lock_file = File::create(self.directory.join("lock"))?;
        lock_file.lock()?;
        if !path.exists() {
            let partial = path.with_extension("partial");
            fs::write(&partial, zstd::encode_all(File::open(build()?)?, COMPRESSION_LEVEL)?)?;
            fs::rename(partial, &path)?;
        }
        Ok(path)
    }
}
