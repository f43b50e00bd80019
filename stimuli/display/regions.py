"""Which pixels a scene's items can touch, so that a frame costs little where it is blank."""

from functools import lru_cache
from typing import NamedTuple

from stimuli.display.scene import Aperture, Bitmap, Dots, Drawing, pixel_box
from stimuli.geometry import Screen


class Region(NamedTuple):
    """A rectangle, in pixels from the screen's lower left corner."""

    left: float
    bottom: float
    right: float
    top: float

    @property
    def area(self) -> float:
        """The number of pixels in it."""
        return (self.right - self.left) * (self.top - self.bottom)


def whole_screen(screen: Screen) -> Region:
    """Return the region that holds every pixel."""
    return Region(0, 0, *screen.size_px)


@lru_cache(4096)  # every frame of a trial asks for the same ones
def aperture_region(aperture: Aperture, screen: Screen) -> Region:
    """Find a rectangle that holds all of an aperture that is on the screen. It may be empty."""
    low, high = pixel_box(aperture, screen)
    return Region(*low.tolist(), *high.tolist())


def region_of(item: Dots | Bitmap | Drawing, screen: Screen) -> Region:
    """Find a rectangle that holds all of an item that is on the screen. It may be empty."""
    width, height = screen.size_px
    if isinstance(item, Bitmap):
        left, bottom = item.corner_px
        rows, columns = item.coverage.shape[:2]
        return _on_screen(Region(left, bottom, left + columns, bottom + rows), screen)
    if isinstance(item, Dots):
        if not len(item.centres_px):
            return Region(0, 0, 0, 0)
        left_px, bottom_px, right_px, top_px = map(float, item.bounds_px)
        around = Region(
            left_px + width / 2, bottom_px + height / 2, right_px + width / 2, top_px + height / 2
        )
        return _on_screen(around, screen)
    return whole_screen(screen)  # PsychoPy does not say where its stimuli end


def regions_to_correct(regions: list[Region]) -> list[Region]:
    """Cover regions cheaply: with themselves, or with one around them all if that is smaller."""
    filled = [region for region in regions if region.area > 0]
    if len(filled) < 2:
        return filled
    lefts, bottoms, rights, tops = zip(*filled, strict=True)
    around = Region(min(lefts), min(bottoms), max(rights), max(tops))
    return [around] if around.area <= sum(region.area for region in filled) else filled


def _on_screen(region: Region, screen: Screen) -> Region:
    width, height = screen.size_px
    left = max(0, region.left)
    bottom = max(0, region.bottom)
    right = max(left, min(width, region.right))
    top = max(bottom, min(height, region.top))
    return Region(left, bottom, right, top)
