"""Tests of the browser page and the npm package."""
