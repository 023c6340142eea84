//! What each IR operation computes.
