//! Source languages to IR.
