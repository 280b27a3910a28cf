"""Uses the pages of --html as a reader does. Any script error or request fails a test."""

import tempfile
import unittest
from pathlib import Path

import discs
from ai_edge_litert import schema_py_generated as schema
from models import Builder
from operator_file import pack
from pages import launch, make_page
from playwright.sync_api import Browser, Page, expect, sync_playwright

HOSTILE = (
    """</script></style></title></text><img src=x onerror=alert(1)>"'&lt;{{ 1 }}<!--"""
)
OPERATIONS = 2000
ON_CPU = [700, 1900]


def long_network() -> bytes:
    """Residual blocks of two operations. Two operations have no node on the DSP."""
    shape = [1, 4, 4, 8]
    b = Builder(shape)
    for number in range(0, OPERATIONS, 2):
        skip = b.last
        if number in ON_CPU:
            b.add("DYNAMIC_UPDATE_SLICE", shape, [skip, b.ints([0, 0, 0, 0])])
        else:
            pool = schema.Pool2DOptionsT(
                strideW=1, strideH=1, filterWidth=2, filterHeight=2
            )
            b.add("MAX_POOL_2D", shape, options=pool)
        b.add("MINIMUM", shape, [skip])
        b.graph.tensors[b.last].name = f"net/block_{number // 2}/least;net/fused"
    return b.finish()


def with_hostile_names(file: bytes) -> bytes:
    model = schema.ModelT.InitFromPackedBuf(file, 0)
    for tensor in model.subgraphs[0].tensors:
        tensor.name = HOSTILE + "\x1b\u202e"
    return pack(model)


class Pages(unittest.TestCase):
    browser: Browser

    @classmethod
    def setUpClass(cls) -> None:
        cls.browser = launch(cls.enterClassContext(sync_playwright()))

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def open(self, line: str) -> Page:
        url, page = make_page(self.folder, line), self.browser.new_page()
        events: list[str] = []
        page.on("request", lambda request: events.append(request.url))
        page.on("pageerror", lambda error: events.append(error.message))
        page.on("console", lambda message: events.append(message.text))
        page.on("dialog", lambda dialog: events.append(dialog.message))
        self.addCleanup(self.assertEqual, events, [url])
        self.addCleanup(page.close)
        page.goto(url)
        self.assert_fits_a_phone(page)
        return page

    def assert_fits_a_phone(self, page: Page) -> None:
        page.set_viewport_size({"width": 340, "height": 700})
        self.assertEqual(page.evaluate("document.documentElement.scrollWidth"), 340)
        page.set_viewport_size({"width": 1200, "height": 800})

    def assert_selected(self, page: Page, heading: str) -> None:
        expect(page.locator("#details h3")).to_have_text(heading)
        expect(page.locator("#drawing g.selected .heading")).to_have_text(heading)
        page.locator("#viewport").scroll_into_view_if_needed()
        expect(page.locator("#drawing g.selected")).to_be_in_viewport()

    def test_2000_operations_can_be_searched_and_walked_by_keyboard(self) -> None:
        (self.folder / "long.tflite").write_bytes(long_network())
        page = self.open("inspect long.tflite --device hexagon")
        expect(page.locator("#verdict")).to_contain_text("the CPU keeps 2.")
        expect(page.locator("#drawing [data-operation]")).to_have_count(OPERATIONS)
        expect(page.locator("#drawing path")).to_have_count(OPERATIONS * 3 // 2 + 1)
        page.locator("#find").fill("BLOCK_99")
        self.assert_selected(page, "199 MINIMUM")
        page.keyboard.press("Enter")
        self.assert_selected(page, "1981 MINIMUM")
        expect(page.locator("#matches")).to_have_text("2 of 11")
        expect(page.locator("#details code")).to_have_text(
            "net/block_990/least;net/fused"
        )
        page.keyboard.press("Tab")
        for number in ON_CPU:
            page.keyboard.press("Enter")
            self.assert_selected(page, f"{number} DYNAMIC_UPDATE_SLICE")
        expect(page.locator("#details")).to_contain_text(
            page.locator("#reasons p").inner_text()
        )
        for key in ["Tab", "Tab", "Tab", "ArrowDown"]:
            page.keyboard.press(key)
        self.assert_selected(page, "1901 MINIMUM")
        page.locator("#details a").first.click()
        self.assert_selected(page, "1899 MINIMUM")
        page.locator("#drawing [data-operation='1898']").click()
        self.assert_selected(page, "1898 MAX_POOL_2D")
        page.locator("#find").fill("12")
        self.assert_selected(page, "12 MAX_POOL_2D")

    def test_names_stay_text(self) -> None:
        name, file = "<i>&amp;", with_hostile_names(discs.classifier())
        evaluate = discs.prepare(self.folder, name, file, pictures=4)
        (self.folder / "labels.txt").write_text(f"{HOSTILE}\n" * 4)
        pictures = self.folder / "discs"
        (pictures / "discs_000.png").rename(pictures / '"><img src=x>.png')
        (pictures / "<img src=y>.png").write_text("cut")
        for command in ["inspect", "compare", "evaluate"]:
            line = f"{command} {name}_int8.tflite"
            page = self.open(
                f"{evaluate} --labels labels.txt" if command == "evaluate" else line
            )
            expect(page).to_have_title(f"{name}_int8.tflite: hexbridge {command}")
            expect(page.locator("img, h1 i")).to_have_count(0)
            page.locator("#find").fill("CONV_2D")
            expect(page.locator("#details code")).to_contain_text(
                HOSTILE + r"\u{1b}\u{202e}"
            )
        for text in [HOSTILE, '"><img src=x>.png', "<img src=y>.png"]:
            expect(page.locator("#samples")).to_contain_text(text)

    def test_the_worst_samples_have_pictures_with_masks_or_boxes(self) -> None:
        page = self.open(
            discs.prepare(self.folder, "masks", discs.segmenter(), pictures=4)
        )
        sample = page.locator("article").first
        expect(sample.locator("figcaption")).to_have_text(
            ["model", "baseline", "where they differ"]
        )
        decode = """images => Promise.all(images.map(async (image) => {
            const decoded = Object.assign(new Image(), { src: image.href.baseVal });
            await decoded.decode();
            return decoded.width;
        }))"""
        self.assertEqual(sample.locator("image").evaluate_all(decode), [discs.SIDE] * 4)
        expect(page.locator("#verdict")).to_contain_text(
            "The simulator stood in for a v66 DSP"
        )
        page.locator("#error li a").first.click()
        expect(page.locator("#details")).to_contain_text("dB")

        page = self.open(
            discs.prepare(self.folder, "boxes", discs.detector(), pictures=4)
        )
        for side in page.locator("article").first.locator("figure > svg").all():
            whole, frame = (
                side.bounding_box(),
                side.locator(".halo").first.bounding_box(),
            )
            assert whole and frame
            self.assertAlmostEqual(frame["width"] / whole["width"], 0.3, delta=0.1)

    def test_the_page_follows_the_theme_and_can_load_nothing(self) -> None:
        (self.folder / "model.tflite").write_bytes(discs.classifier())
        page = self.browser.new_page()
        page.goto(make_page(self.folder, "inspect model.tflite"))
        expect(page.locator("body")).to_have_css(
            "background-color", "rgb(246, 247, 249)"
        )
        page.emulate_media(color_scheme="dark")
        expect(page.locator("body")).to_have_css("background-color", "rgb(17, 20, 25)")
        violated = page.evaluate("""new Promise((resolve) => {
            document.onsecuritypolicyviolation = (event) => resolve(event.effectiveDirective);
            setTimeout(resolve, 5000);
            new Image().src = "model.tflite";
        })""")
        self.assertEqual(violated, "img-src")
