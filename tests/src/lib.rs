//! Tests of the whole path: case files and random programs.
