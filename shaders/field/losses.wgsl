// An entry of a slab of a loss matrix's columns, for `totals.wgsl`.

@group(0) @binding(NEXT) var<storage, read> drawn: array<u32>;
@group(0) @binding(NEXT) var<storage, read> slab: array<f32>;

fn prepare(point: u32) {}

fn loss_at(sample: u32, point: u32) -> f32 {
    return slab[drawn[sample] * job.count + point];
}
