// What a workgroup holds of a page of lines: histograms of one tile of bins, on a band of neighbouring lines.
// A tile's first bin also takes every earlier key, so that tiles can be scored apart.

@group(0) @binding(NEXT) var<storage, read> page: Page;
@group(0) @binding(NEXT) var<storage, read> heads: array<LineHead>;

var<workgroup> tally: array<atomic<i32>, BAND * TILE>;

struct Band {
    slot: u32,
    // Its first line: among all the trials' lines, where it is stored, and within its nest.
    row: u32,
    place: u32,
    depth: u32,
    lines: u32,
    tile: u32,
    bins: u32,
}

fn band_of(item: u32) -> Band {
    let bands = (page.rows + BAND - 1u) / BAND;
    let depth = item / TILES % bands * BAND;
    let row = item / TILES / bands * page.rows + depth;
    let tile = item % TILES;
    let place = select(row, row % page.count, FIXED);
    return Band(row / page.count, row, place, depth, min(BAND, page.rows - depth), tile, min(TILE, BINS - tile * TILE));
}

// Where a cell of the tally lies in the whole page's histograms.
fn stored_at(band: Band, cell: u32) -> u32 {
    return (band.row + cell / TILE) * BINS + band.tile * TILE + cell % TILE;
}
