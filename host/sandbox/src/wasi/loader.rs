//! Caches compiled programs: in memory once used, and on disk as machine code that is memory-mapped.

use std::collections::HashMap;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once, OnceLock};
use std::time::Duration;

use forge_util::limits::GIB;
use forge_util::{ErrorKind, IoContext, Result, files};
use tracing::debug;
use wasmtime::component::Component;
use wasmtime::{Engine, InstanceAllocationStrategy, Module};

use super::abi::{Image, Linkers};
use super::pool::{self, Pool, PoolPermit};
use super::{compile, lock};
use crate::{Format, Program, ProgramData};

/// The epoch interval, which bounds how late a CPU-bound guest detects its deadline.
const EPOCH_INTERVAL: Duration = Duration::from_millis(20);
const MAX_CACHE_BYTES: u64 = 2 * GIB;
const EXTENSION: &str = "cwasm";

type OnCompile = Box<dyn Fn(&str) + Send + Sync>;
/// Locked while its program loads, so that other programs do not wait.
type Slot = Arc<Mutex<Option<Result<Image>>>>;

pub struct Loader {
    pub cache: PathBuf,
    on_compile: OnCompile,
    on_demand: ImageCache,
    pool: Pool,
    /// Created on first use. `None` if the machine does not support the pooling allocator.
    pooled: OnceLock<Option<ImageCache>>,
}

/// The programs of one engine.
struct ImageCache {
    engine: Engine,
    linkers: Linkers,
    by_digest: Mutex<HashMap<String, Slot>>,
    ticker: Once,
}

/// A program that one process may instantiate. It must outlive the instance.
pub struct LoadedProgram {
    pub engine: Engine,
    pub image: Image,
    _permit: Option<PoolPermit>,
}

impl ImageCache {
    fn new(allocation: InstanceAllocationStrategy) -> Result<Self> {
        let (linkers, by_digest) = Default::default();
        Ok(Self { engine: compile::create_engine(allocation)?, linkers, by_digest, ticker: Once::new() })
    }

    fn start_ticker(&self) {
        let engine = self.engine.weak();
        std::thread::spawn(move || {
            while engine.upgrade().inspect(Engine::increment_epoch).is_some() {
                std::thread::sleep(EPOCH_INTERVAL);
            }
        });
    }

    /// Maps the cache file `path`. The outer error means a missing or corrupt file, and the inner one a link failure.
    #[allow(unsafe_code)]
    fn map_file(&self, code: &ProgramData, path: &Path) -> wasmtime::Result<wasmtime::Result<Image>> {
        // SAFETY: the cache holds only this program's compiler output, and no guest or task can name it.
        // Its files are replaced or removed atomically, so a mapped file never changes.
        unsafe {
            if code.format == Format::Module {
                Ok(self.linkers.link_module(&Module::deserialize_file(&self.engine, path)?))
            } else {
                Ok(self.linkers.link_component(&Component::deserialize_file(&self.engine, path)?))
            }
        }
    }
}

impl Loader {
    pub fn new(cache: PathBuf, on_compile: OnCompile) -> Result<Self> {
        let on_demand = ImageCache::new(InstanceAllocationStrategy::OnDemand)?;
        Ok(Self { cache, on_compile, on_demand, pool: Pool::default(), pooled: OnceLock::new() })
    }

    /// Compiles `program` unless it is cached.
    pub fn prepare(&self, program: &Program) -> Result<()> {
        self.get_image(&self.on_demand, program).map(drop)
    }

    /// An untrusted program is never pooled: a pool slot has fixed bounds, and the program's needs are unknown.
    pub fn load(&self, program: &Program) -> Result<LoadedProgram> {
        let permit = if program.0.embedded { self.pool.try_acquire() } else { None };
        let create_pooled = || {
            let images = pool::build_config().map(|config| ImageCache::new(config.into()));
            debug!(has_pagemap_scan = images.is_some(), "creating the instance pool");
            images?.inspect_err(|error| debug!(%error, "instance pool unavailable")).ok()
        };
        let pooled = permit.as_ref().and_then(|_| self.pooled.get_or_init(create_pooled).as_ref());
        let images = pooled.unwrap_or(&self.on_demand);
        let image = self.get_image(images, program)?;
        Ok(LoadedProgram { engine: images.engine.clone(), image, _permit: permit })
    }

    /// Increments the epoch, so that every running guest checks whether it must stop.
    pub fn interrupt(&self) {
        let pooled = self.pooled.get().into_iter().flatten();
        pooled.chain([&self.on_demand]).for_each(|images| images.engine.increment_epoch());
    }

    fn get_image(&self, images: &ImageCache, program: &Program) -> Result<Image> {
        let code = &*program.0;
        let slot = lock(&images.by_digest).entry(code.digest.clone()).or_default().clone();
        let mut slot = lock(&slot);
        if let Some(cached) = &*slot {
            return cached.clone();
        }
        images.ticker.call_once(|| images.start_ticker());
        let image = self.load_image(images, code);
        // An input error is cached too, or each caller would wait for the compiler again.
        if !image.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unavailable) {
            *slot = Some(image.clone());
        }
        image
    }

    fn load_image(&self, images: &ImageCache, code: &ProgramData) -> Result<Image> {
        let mut engine_hash = DefaultHasher::new();
        self.on_demand.engine.precompile_compatibility_hash().hash(&mut engine_hash);
        let path = self.cache.join(format!("{}-{:016x}.{EXTENSION}", code.digest, engine_hash.finish()));
        let load_cached = || {
            let image = images.map_file(code, &path).ok()?;
            debug!(program = code.name, path = %path.display(), "compile cache hit");
            Some(image.map_err(|error| compile::to_load_error(code, error)))
        };
        if let Some(image) = load_cached() {
            return image;
        }
        files::create_private_dir(&self.cache)?;
        let lock_path = path.with_extension("lock");
        let lock_file = File::create(&lock_path).writing(&lock_path)?;
        lock_file.lock().writing(&lock_path)?;
        // Another process may have compiled it while this one waited for the lock.
        if let Some(image) = load_cached() {
            return image;
        }
        tracing::info!(program = code.name, path = %path.display(), "compile cache miss");
        (self.on_compile)(&code.name);
        self.prune_cache();
        let bytes = compile::compile(&self.on_demand.engine, code);
        let write_result = bytes.and_then(|bytes| files::write_atomic(&path, &bytes));
        let _ = fs::remove_file(&lock_path);
        write_result?;
        images.map_file(code, &path).flatten().map_err(|error| compile::to_load_error(code, error))
    }

    /// Removes the oldest files above `MAX_CACHE_BYTES`. A removed program is recompiled when it is next needed.
    fn prune_cache(&self) {
        let entries = fs::read_dir(&self.cache).into_iter().flatten().flatten();
        let entries = entries.filter(|entry| entry.path().extension() == Some(EXTENSION.as_ref()));
        let cached = entries.filter_map(|entry| Some((entry.metadata().ok()?, entry.path())));
        let mut cached: Vec<_> = cached.collect();
        cached.sort_by_key(|(metadata, path)| (metadata.modified().ok(), metadata.len(), path.clone()));
        let mut total = 0;
        for (metadata, path) in cached.into_iter().rev() {
            total += metadata.len();
            if total > MAX_CACHE_BYTES {
                let _ = fs::remove_file(path);
            }
        }
    }
}
