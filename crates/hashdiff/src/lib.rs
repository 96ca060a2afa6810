//! Checksum-based change detection for warehouses and lakehouses
