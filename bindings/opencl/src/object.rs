//! Handles, and their counts of references. A handle is only ever looked up, so a wrong one gives its error and no crash.

use std::any::Any;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex, Weak};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::{cl_int, cl_uint};

use crate::boundary::{Answer, Outcome, many, one, status};
use crate::lock;
use crate::table::TABLE;

/// What an object is.
pub trait Kind: Send + Sync + 'static {
    /// The error for a handle that is not one of these.
    const INVALID: cl_int;
}

/// The loader finds its table at the start.
#[repr(C)]
pub struct Object<T> {
    table: &'static cl_icd_dispatch,
    inner: T,
}

pub type Shared<T> = Arc<Object<T>>;

/// The address of an [`Object`], or so the caller says.
#[repr(transparent)]
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Handle(usize);

struct Entry {
    /// Other objects may keep it after the caller has let go.
    object: Weak<dyn Any + Send + Sync>,
    references: cl_uint,
    /// Set while the caller has any.
    kept: Option<Arc<dyn Any + Send + Sync>>,
}

static OBJECTS: Mutex<BTreeMap<Handle, Entry>> = Mutex::new(BTreeMap::new());

impl<T: Kind> Object<T> {
    /// The caller has no reference to it yet.
    pub fn new(inner: T) -> Shared<T> {
        let object = Arc::new(Self { table: &TABLE, inner });
        let weak: Weak<Self> = Arc::downgrade(&object);
        lock(&OBJECTS).insert(object.handle(), Entry { object: weak, references: 0, kept: None });
        object
    }

    /// Gives the caller a reference.
    pub fn give(self: Arc<Self>) -> Handle {
        let handle = self.handle();
        if let Some(entry) = lock(&OBJECTS).get_mut(&handle) {
            entry.references += 1;
            entry.kept = Some(self);
        }
        handle
    }

    pub fn references(&self) -> Answer {
        one(lock(&OBJECTS).get(&self.handle()).map_or(1, |entry| entry.references.max(1)))
    }
}

impl<T> Object<T> {
    pub fn handle(&self) -> Handle {
        Handle(std::ptr::from_ref(self).expose_provenance())
    }

    /// Its handle, as the value of a query.
    pub fn answer(&self) -> Answer {
        one(self.handle().0)
    }
}

pub fn handles<T>(objects: &[Shared<T>]) -> Answer {
    many(&Vec::from_iter(objects.iter().map(|it| it.handle().0)))
}

impl<T> PartialEq for Object<T> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl<T> Deref for Object<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.inner
    }
}

impl<T> Drop for Object<T> {
    fn drop(&mut self) {
        lock(&OBJECTS).remove(&self.handle());
    }
}

impl Handle {
    pub fn from_bits(bits: usize) -> Self {
        Self(bits)
    }

    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    pub fn get<T: Kind>(self) -> Outcome<Shared<T>> {
        let found = lock(&OBJECTS).get(&self).and_then(|entry| entry.object.upgrade());
        found.and_then(|it| it.downcast().ok()).ok_or(T::INVALID)
    }
}

pub extern "C" fn retain<T: Kind>(handle: Handle) -> cl_int {
    status(|| handle.get::<T>().map(|object| _ = object.give()))
}

pub extern "C" fn release<T: Kind>(handle: Handle) -> cl_int {
    status(|| {
        // It is dropped after the lock.
        let (_object, mut objects) = (handle.get::<T>()?, lock(&OBJECTS));
        let entry = objects.get_mut(&handle).filter(|entry| entry.references > 0).ok_or(T::INVALID)?;
        entry.references -= 1;
        entry.kept.take_if(|_| entry.references == 0);
        drop(objects);
        Ok(())
    })
}
