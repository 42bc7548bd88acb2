// ChaCha8: each thread writes one block of 16 words of one lane of one trial.

@group(0) @binding(NEXT) var<storage, read> job: WordsJob;
@group(0) @binding(NEXT) var<storage, read> trials: array<vec2<u32>>;
@group(0) @binding(NEXT) var<storage, read_write> words: array<vec4<u32>>;

fn rotate(x: vec4<u32>, bits: u32) -> vec4<u32> {
    return (x << vec4(bits)) | (x >> vec4(32u - bits));
}

fn quarter_rounds(rows: array<vec4<u32>, 4>) -> array<vec4<u32>, 4> {
    var a = rows[0] + rows[1];
    var d = rotate(rows[3] ^ a, 16u);
    var c = rows[2] + d;
    var b = rotate(rows[1] ^ c, 12u);
    a += b;
    d = rotate(d ^ a, 8u);
    c += d;
    b = rotate(b ^ c, 7u);
    return array(a, b, c, d);
}

fn body(group: u32, thread: u32) {
    let item = group * THREADS + thread;
    let lane = item / job.blocks;
    if lane >= job.slots * job.lanes {
        return;
    }
    let start = array(
        vec4(0x61707865u, 0x3320646eu, 0x79622d32u, 0x6b206574u),
        vec4(job.key[0], job.key[1], job.key[2], job.key[3]),
        vec4(job.key[4], job.key[5], job.key[6], job.key[7]),
        vec4(job.first_block + item % job.blocks, lane % job.lanes, trials[lane / job.lanes]),
    );
    var rows = start;
    for (var i = 0; i < 4; i++) {
        rows = quarter_rounds(rows);
        rows = quarter_rounds(array(rows[0], rows[1].yzwx, rows[2].zwxy, rows[3].wxyz));
        rows = array(rows[0], rows[1].wxyz, rows[2].zwxy, rows[3].yzwx);
    }
    words[4u * item] = rows[0] + start[0];
    words[4u * item + 1u] = rows[1] + start[1];
    words[4u * item + 2u] = rows[2] + start[2];
    words[4u * item + 3u] = rows[3] + start[3];
}
