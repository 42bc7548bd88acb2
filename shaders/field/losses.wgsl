// An entry of a slab of a loss matrix's columns, for `totals.wgsl`.

@group(0) @binding(6) var<storage, read> words: array<u32>;
@group(0) @binding(7) var<storage, read> slab: array<f32>;

fn prepare(point: u32) {}

fn loss_at(sample: u32, point: u32) -> f32 {
    return slab[pick_row(words[sample], ROWS) * job.count + point];
}
