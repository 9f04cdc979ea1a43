"""The benchmark. Run it with scripts/bench; each module in sections/ is one section."""
