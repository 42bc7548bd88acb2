//! The HTML report, as text and in a browser.

use super::*;

#[test]
fn a_sweep_gets_every_figure_and_report_rebuilds_the_same_page() {
    let desk = Desk::with("samples = [50, 200]; trials = 600; levels = [1, 1.4]; model.perceptron.dim = [1, 2]");
    desk.succeeds("run a.toml --out o");
    let page = desk.text("o/report.html");
    for figure in [
        "case-3-tail",
        "case-3-ratio",
        "case-3-surface",
        "case-0-surface",
        "case-3-clump-size",
        "case-3-error-budget",
        "epsilon-against-n",
        "epsilon-against-d",
    ] {
        let svg = desk.text(&format!("o/figures/{figure}.svg"));
        assert!(
            page.contains(&svg)
                && !svg.contains("NaN")
                && desk.text(&format!("o/figures/{figure}.csv")).lines().count() > 1,
            "{figure}"
        );
    }
    assert!(!page.replace("http://www.w3.org/2000/svg", "").contains("http") && !page.contains("<script"));
    std::fs::remove_file(desk.path("o/report.html")).unwrap();
    desk.succeeds("report o");
    assert_eq!(desk.text("o/report.html"), page);
}

#[test]
fn users_text_stays_text_in_the_page_and_the_csv() {
    let desk = Desk::with("trials = 500; model.losses.file = '<b>.csv'");
    desk.write("<b>.csv", "<script>,=1+1,\"a,\"\"b\"\n0,1,0\n1,1,0\n0,0,1\n1,0,1\n");
    desk.succeeds("run a.toml --out o");
    let (page, band) = (desk.text("o/report.html"), desk.text("o/band.csv"));
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script") && !page.contains("<b>"));
    assert!(band.contains(",'=1+1,") && band.contains(",\"a,\"\"b\","), "{band}");
    if !has_program("chromium", "CLUMPSIM_REQUIRE_CHROMIUM") {
        return;
    }
    let quiet = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --dump-dom";
    let is_root = Command::new("id").arg("-u").output().is_ok_and(|output| output.stdout == b"0\n");
    let mut browser = Command::new("chromium");
    browser
        .args(quiet.split(' '))
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", desk.path("profile").display()));
    let shown = String::from_utf8(
        browser.arg(format!("file://{}", desk.path("o/report.html").display())).output().unwrap().stdout,
    )
    .unwrap();
    assert!(
        shown.contains("<td>&lt;script&gt;</td>")
            && shown.matches("<svg").count() == page.matches("<svg").count()
            && shown.contains("<h2>Config</h2>")
    );
}
