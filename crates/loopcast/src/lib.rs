//! Runs plain sequential loops on all lanes and cores.
