//! Latency and rate of port calls, against warps and server threads.

use std::path::Path;

use plotters::prelude::*;

use crate::ports::{self, Load};
use crate::rig::Rig;
use crate::{Figure, Side};

const COLOURS: [RGBColor; 5] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(0, 0, 0),
];
const CALLS_A_WARP: u32 = 3000;
const CALLS_MAX: u32 = 400_000;

/// For one count of drivers, the calls a second at each count of warps.
type Series = (u32, Vec<(f64, f64)>);

fn median_of_three(side: Side) -> anyhow::Result<f64> {
    Ok(Figure::of([side()?, side()?, side()?]).map_or(0.0, |figure| figure.median))
}

fn measure(rig: &Rig, drivers: u32) -> anyhow::Result<Series> {
    let point = |warps: u32| {
        let load = Load { warps, calls: CALLS_MAX.min(CALLS_A_WARP * warps) };
        Ok((warps.into(), median_of_three(&mut || ports::ours(rig, load, drivers, true))?))
    };
    let points = [1, 4, 16, 64, 256, 1024, rig.full_warps()].map(point);
    Ok((drivers, points.into_iter().collect::<anyhow::Result<_>>()?))
}

fn draw(title: &str, all: &[Series]) -> anyhow::Result<String> {
    type Measure = fn(f64, f64) -> f64;
    let panels: [(&str, Measure); 2] = [
        ("microseconds a call", |warps, rate| 1e6 * warps / rate),
        ("million warp calls a second", |_, rate| rate / 1e6),
    ];
    let mut svg = String::new();
    let root = SVGBackend::with_string(&mut svg, (960, 400)).into_drawing_area();
    root.fill(&WHITE)?;
    let areas = root.titled(title, ("sans-serif", 20))?.split_evenly((1, 2));
    for (area, (label, measure)) in areas.iter().zip(panels) {
        let line = |(_, points): &Series| {
            Vec::from_iter(points.iter().map(|&(x, rate)| (x, measure(x, rate))))
        };
        let points = Vec::from_iter(all.iter().flat_map(line));
        let most = |of: fn(&(f64, f64)) -> f64| points.iter().map(of).fold(f64::MIN, f64::max);
        let (warps, values) =
            (1.0..1.2 * most(|it| it.0), -0.8 * most(|it| -it.1)..1.2 * most(|it| it.1));
        let mut chart = ChartBuilder::on(area);
        chart.margin(12).x_label_area_size(40).y_label_area_size(56);
        let mut chart = chart.build_cartesian_2d(warps.log_scale(), values.log_scale())?;
        let plain = |value: &f64| format!("{}", (value * 10.0).round() / 10.0);
        let mut mesh = chart.configure_mesh();
        mesh.x_desc("warps")
            .y_desc(label)
            .label_style(("sans-serif", 15))
            .light_line_style(TRANSPARENT);
        mesh.x_label_formatter(&plain).y_label_formatter(&plain).draw()?;
        for (series, colour) in all.iter().zip(COLOURS) {
            let style = colour.stroke_width(2);
            chart
                .draw_series(LineSeries::new(line(series), style))?
                .label(format!(
                    "{} server thread{}",
                    series.0,
                    if series.0 == 1 { "" } else { "s" }
                ))
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
        }
        let mut legend = chart.configure_series_labels();
        legend
            .position(SeriesLabelPosition::UpperLeft)
            .label_font(("sans-serif", 15))
            .background_style(WHITE)
            .draw()?;
    }
    root.present()?;
    drop((areas, root));
    Ok(svg)
}

pub(crate) fn write(rig: &Rig, path: &Path) -> anyhow::Result<()> {
    let mut counts = Vec::from([1, 2, 4, 8, rig.threads].map(|drivers| rig.threads.min(drivers)));
    counts.dedup();
    let all = counts
        .into_iter()
        .map(|drivers| measure(rig, drivers))
        .collect::<anyhow::Result<Vec<_>>>()?;
    let title = format!("Increments on packed ports: {}", rig.gpu.name()?);
    Ok(std::fs::write(path, draw(&title, &all)?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_series_is_in_both_panels_and_the_title_stays_text() {
        let series = |drivers| (drivers, vec![(1.0, 2e5), (100.0, 1e7)]);
        let svg = draw("a <card>", &[series(1), series(8)]).unwrap();
        assert_eq!(svg.matches("8 server threads").count(), 2);
        assert!(svg.contains("a &lt;card&gt;"));
    }
}
