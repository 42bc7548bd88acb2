// What a workgroup holds of a strip: histograms of its samples' earliest, middle and latest keys.

@group(0) @binding(NEXT) var<storage, read> strips: array<Strip>;

var<workgroup> tally: array<atomic<i32>, 3u * MOST_STRIP_BINS>;
var<private> strip: Strip;
