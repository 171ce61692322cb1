#!/usr/bin/env python3
"""Times Kerf's picture: beside Netron's, on generated nets, and while panning. Prints Markdown tables.

Build the target view_bench first. The part "netron" needs the packages netron and playwright, and Chromium.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Optional

ROOT = Path(__file__).resolve().parents[2]
COMPARED = [
    "zoo/resnet50/predict_net.pbtxt",
    "zoo/densenet121/predict_net.pbtxt",
    "built/resnet50_train_1dev/predict_net.pb",
    "built/resnet50_train_8dev/predict_net.pb",
]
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


def kerf(bench: Path, *arguments: object) -> dict[str, Any]:
    output = subprocess.run([bench, *map(str, arguments)], capture_output=True, text=True, check=True).stdout
    return json.loads(output or "{}")


def open_in_kerf(bench: Path, runs: int, *arguments: object) -> dict[str, float]:
    """Medians over fresh processes, so that nothing is remembered from an earlier layout."""
    results = [kerf(bench, "open", *arguments) for _ in range(runs)]
    return {key: statistics.median(result[key] for result in results) for key in results[0]}


def open_in_netron(browser: Any, url: str, net: Path, pictures: Optional[Path] = None) -> float:
    """Milliseconds from choosing the file, in a page that has loaded, to the frame after the graph is shown."""
    context = browser.new_context(viewport={"width": 1920, "height": 1080})
    context.add_cookies([{"name": "consent", "value": "1", "url": url}])  # Or it would look up where it is.
    page = context.new_page()
    page.add_init_script(STOPWATCH)
    page.goto(url, wait_until="networkidle")
    with page.expect_console_message(lambda message: message.text.startswith("drawn "), timeout=300_000) as drawn:
        page.set_input_files("#open-file-dialog", net)
    for theme in ("light", "dark") if pictures else ():
        page.emulate_media(color_scheme=theme)
        page.screenshot(path=f"{pictures}/{net.parent.name}-{theme}.png", timeout=120_000)
    context.close()
    return float(drawn.value.text.split()[1])


def compare_with_netron(options: argparse.Namespace) -> None:
    import netron
    from playwright.sync_api import sync_playwright

    host, port = netron.start(None, address=("127.0.0.1", 0), browse=False)
    url = f"http://{host}:{port}/"
    print(f"| Net | Netron {netron.__version__} | Kerf, every op | Ratio | Kerf, as it opens |")
    print("| --- | --: | --: | --: | --: |")
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=options.chromium, args=CHROMIUM_FLAGS)
            for net in options.nets or [options.shared / "corpus/caffe2" / name for name in COMPARED]:
                times = [open_in_netron(browser, url, net, options.pictures)]
                while len(times) < options.runs and times[0] < 2000:
                    times.append(open_in_netron(browser, url, net))
                theirs = statistics.median(times)
                whole = open_in_kerf(options.bench, options.runs, net, "--expanded")["whole_ms"]
                usual = open_in_kerf(options.bench, options.runs, net)["whole_ms"]
                print(f"| {net.parent.name} | {theirs:,.0f} | {whole:,.0f} | {theirs / whole:.1f} | {usual:,.0f} |")
    finally:
        netron.stop()


def time_generated_nets(options: argparse.Namespace) -> None:
    print("| Net | 10,000 ops | 100,000 ops | Ratio | Peak MB | First screen | Overview |")
    print("| --- | --: | --: | --: | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as folder:
        net = Path(folder) / "net.onnx"
        for kind in KINDS:
            results = []
            for ops in (10_000, 100_000):
                kerf(options.bench, "generate", kind, ops, net)
                results.append(open_in_kerf(options.bench, 1, net, "--expanded"))
            small, large = (result["whole_ms"] for result in results)
            peak, first = results[1]["peak_mb"], results[1]["first_screen_ms"]
            overview = open_in_kerf(options.bench, 1, net)["whole_ms"]
            cells = f"{small:,.0f} | {large:,.0f} | {large / small:.1f} | {peak:,.0f} | {first:,.0f} | {overview:,.0f}"
            print(f"| {kind} | {cells} |")


def time_frames(options: argparse.Namespace) -> None:
    result = kerf(options.bench, "pan", options.shared / "corpus/caffe2" / COMPARED[-1], "--expanded")
    print(f"Canvas {result['canvas']}; longest stall while opening {result['opening_stall_ms']:.0f} ms\n")
    print("| Zoom | Median | 95% | Worst | Full redraw |\n| --: | --: | --: | --: | --: |")
    for row in result["zooms"]:
        cells = " | ".join(f"{row[key]:.1f}" for key in ("median_ms", "p95_ms", "worst_ms", "redraw_ms"))
        print(f"| {row['zoom']:.2g} | {cells} |")


def main() -> None:
    parts = {"netron": compare_with_netron, "generated": time_generated_nets, "frames": time_frames}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("nets", nargs="*", type=Path, help="files to compare in place of the usual four")
    parser.add_argument("--bench", type=Path, default=ROOT / "build/bin/view_bench")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared", help="the folder of real nets")
    parser.add_argument("--chromium", default="/usr/bin/chromium")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--pictures", type=Path, help="a folder for screenshots of Netron, in both themes")
    options = parser.parse_args()
    parts[options.part](options)


if __name__ == "__main__":
    main()
