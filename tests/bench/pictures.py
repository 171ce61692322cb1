"""Times the window's picture: of generated nets, while panning, and beside Netron's."""

from __future__ import annotations

import argparse
import json
import re
import shutil
from functools import partial
from pathlib import Path
from typing import Any

from common import BINARIES, SHARED, Net, caffe2_files, kerf, output_of
from measure import best_of, chosen, in_window, print_header, print_row

COMPARED = ["zoo/resnet50", "zoo/densenet121", "built/resnet50_train_1dev", "built/resnet50_train_8dev"]
KINDS = ["chain", "fan", "transformer", "random", "tangle"]
# No name resolves, and what is not for the loopback address goes to a proxy that therefore cannot be found.
CHROMIUM_FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--proxy-server=http://proxy.invalid",
    "--js-flags=--max-old-space-size=3072",
]
# Timed in the page, so that none of Playwright's own delays count against Netron.
STOPWATCH = """
document.addEventListener("change", () => {
    const start = performance.now();
    const report = () => console.log(`drawn ${performance.now() - start}`);
    new MutationObserver((_, observer) => {
        if (!document.body.classList.contains("default")) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(report));
    }).observe(document.body, {attributeFilter: ["class"]});
}, true);
"""


def compared_nets() -> list[Net]:
    return [Net(Path(name).name, caffe2_files(SHARED / "corpus/caffe2" / name)[0]) for name in COMPARED]


def open_in_netron(browser: Any, url: str, net: Path) -> float:
    """Milliseconds from choosing the file, in a page that has loaded, to the frame after the graph is shown."""
    context = browser.new_context(viewport={"width": 1920, "height": 1080})
    context.add_cookies([{"name": "consent", "value": "1", "url": url}])  # Or it would look up where it is.
    page = context.new_page()
    page.add_init_script(STOPWATCH)
    page.goto(url, wait_until="networkidle")
    with page.expect_console_message(lambda message: message.text.startswith("drawn "), timeout=300_000) as drawn:
        page.set_input_files("#open-file-dialog", net)
    context.close()
    return float(drawn.value.text.split()[1])


def compare_with_netron(options: argparse.Namespace) -> None:
    import netron
    from playwright.sync_api import sync_playwright

    columns = ("Net", "Ops", "Netron", "Kerf, every op", "Ratio", "Kerf, as it opens")
    print_header(f"Beside Netron {netron.__version__}", *columns)
    host, port = netron.start(None, address=("127.0.0.1", 0), browse=False)
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
            for net in chosen(compared_nets(), options):
                times: list[float] = []
                while len(times) < options.repeats and sum(times) < 2000:
                    times.append(open_in_netron(browser, f"http://{host}:{port}/", net.path))
                whole = best_of(options.repeats, partial(in_window, "open", net.path, "--expanded")).ms
                usual = best_of(options.repeats, partial(in_window, "open", net.path)).ms
                print_row(net.name, kerf("inspect", net.path)["ops"], min(times), whole, min(times) / whole, usual)
    finally:
        netron.stop()


def time_layouts(options: argparse.Namespace) -> None:
    print_header("Layouts", "Net", "10,000 ops", "100,000 ops", "Peak MB", "Stall", "Overview")
    net = options.scratch / "net.onnx"
    for kind in (kind for kind in KINDS if re.search(options.nets, kind)):
        costs = []
        for ops in (10_000, 100_000):
            output_of(BINARIES / "view_bench", "generate", kind, ops, net)
            costs.append(best_of(options.repeats, partial(in_window, "open", net, "--expanded")))
        print_row(kind, costs[0].ms, costs[1].ms, costs[1].peak_mb, costs[1].stall_ms, in_window("open", net).ms)


def time_frames(options: argparse.Namespace) -> None:
    for net in chosen(compared_nets()[-1:], options):
        print_header(f"Frames of {net.name}", "Zoom", "Median", "95% of frames", "Worst", "Full redraw")
        for line in output_of(BINARIES / "view_bench", "pan", *net.arguments).splitlines():
            print_row(*json.loads(line))
