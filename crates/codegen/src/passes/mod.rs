//! The passes from scalar IR to scalar IR.

pub mod acquire;
pub mod borders;
pub mod carry;
pub mod collapse;
pub mod contract;
pub mod decide;
pub mod decline;
pub mod division;
pub mod fast_math;
pub mod fuse;
pub mod hoist;
pub mod independent;
pub mod indices;
pub mod jam;
pub mod names;
pub mod narrow;
pub mod order;
pub mod phases;
pub mod promote;
pub mod regroup;
pub mod requirements;
pub mod reuse;
pub mod scalarise;
pub mod share;
pub mod stage;
pub mod unroll;
