"""The README's picture of the report, on a simulated crowd."""

import shutil

import polars as pl
from playwright.sync_api import sync_playwright

import labeljury as lj
from benchmarks.common import FIGURES
from benchmarks.quality.flags import planted

FLAGS = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"


def draw():
    votes = planted(3, (80, 300), seed=1).select(
        pl.format("review-{}", "task").alias("task"),
        pl.format("w{}", "worker").alias("worker"),
        pl.col("label").replace_strict({0: "negative", 1: "neutral", 2: "positive"}),
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=FLAGS.split()
        )
        page = browser.new_page(viewport={"width": 1040, "height": 1060}, offline=True)
        page.set_content(lj.fuse(votes).report().html)
        page.screenshot(path=FIGURES / "report.png")
