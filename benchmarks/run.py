"""Run the named benchmarks, or all of them, each in a process of its own."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.figures import ROOT

# Each script, with the figures that it records. Either kind of name selects it.
BENCHMARKS = {
    "against_routingkit": [
        f"{kind}{job}_vs_routingkit" for kind in ("", "single_") for job in ("query", "customize")
    ],
    "alternatives_vs_aequilibrae": [],
    "whole_run": ["training_vs_osrm_match", "two_cores_vs_one", "help_seconds", "route_seconds"],
    "secure_sum_vs_flower": [],
    "route_quality": [
        f"{city}_{figure}{ending}"
        for city in ("san_francisco", "porto")
        for figure in ("cover", "match90", "seconds")
        for ending in ("", "_epsilon_4", "_no_privacy")
    ],
    "rivals": [
        f"{city}_{rival}_{figure}"
        for city in ("san_francisco", "porto")
        for rival in ("osrm", "valhalla", "heat_map", "path_size_logit", "max_entropy")
        for figure in ("cover", "match90")
    ],
    "eta_error": [
        f"eta_{figure}_{city}"
        for figure in ("error", "range")
        for city in ("san_francisco", "porto")
    ],
    "eta_with_little_data": [
        f"eta_error_{case}" for case in ("10_cabs", "50_cabs", "held_out_hours")
    ],
    "gps_noise": [
        f"gps_{point}_{learner}"
        for point in (
            *(f"noise_{noise_m}m" for noise_m in (5, 15, 30, 60)),
            *(f"interval_{interval_s}s" for interval_s in (5, 15, 60, 120)),
        )
        for learner in ("trodden", "matched")
    ],
    "osrm_export_overlap": ["osrm_export_gain_kept"],
    "audit": ["audit_faults_caught"],
    "exchange_vs_flower": [],
    "simulator_speed": ["simulator_vs_pfl", "simulator_vs_flower"],
    "scale_in_devices": [
        f"{cost}_at_ten_times_{size}"
        for cost in ("time", "memory")
        for size in ("devices", "trips")
    ],
    "hundred_thousand_devices": ["hundred_thousand_devices_seconds", "hundred_thousand_devices_mb"],
    "network_devices": [],
    "deployment_faults": [],
    "nightly_cover_loss": ["nightly_nights"],
    "check_in_faults": [],
    "many_reports": ["reports_time_at_ten_times", "reports_memory_at_ten_times"],
    "small_device": ["device_install_mb", "device_peak_mb", "device_visit_cpu_s"],
    "many_small_tables": ["many_small_tables_seconds"],
    "gpx_vs_gpxpy": [],
    "ten_years_of_logs": [],
    "import_vs_osmnx": [],
    "detours_vs_osrm": [],
    "legal_routes": ["illegal_routes"],
    "maps_and_modes": ["maps_routed"],
    "large_maps": [
        "large_map_growth",
        *(
            f"{name}_map_{figure}"
            for name in ("beijing", "tenth", "full")
            for figure in ("peak_gb", "gap_closed")
        ),
    ],
    "large_route": ["large_route_seconds"],
    "device_on_a_region": [
        "region_device_agreement",
        *(
            f"region_device_{job}_{unit}"
            for job in ("first_start", "restart", "corridor", "round")
            for unit in ("s", "mb")
        ),
    ],
    "modes_gap_closed": [],
    "worst_loss_to_start": [],
    "quality_by_people": [],
    "parts_of_the_method": [],
    "noise_margins": [],
    "carried_terms": [],
    "goal_accuracy_halfway": [
        "mode_accuracy",
        "mistakes_flagged",
        "false_alarms",
        "following_fixes_per_second",
    ],
    "lookahead_error_ratio": ["lookahead_error_ratio_no_privacy"],
    "questions_vs_random": ["questions_vs_active_town"],
    "questions_on_a_real_map": ["questions_vs_random_krems"],
    "planted_modes": [],
    "answers_alone": ["answers_gap_closed"],
    "personal_from_tracks": ["personal_gain_town", "personal_gain_krems", "personal_gain_cabs"],
    "ask_speed": [],
    "service_vs_osrm": ["table_vs_osrm", "small_table_vs_osrm", "nearest_vs_osrm"],
    "service_under_load": [
        "service_growth_mb",
        "largest_table_mb",
        "closure_in_force_s",
        "faults_during_swaps",
    ],
    "largest_report": ["largest_report_mb", "largest_report_frame_ms"],
}


def main(names):
    script_of = {name: script for script, more in BENCHMARKS.items() for name in (script, *more)}
    if unknown := set(names) - script_of.keys():
        sys.exit(f"There is no benchmark {min(unknown)}. Choose from: {', '.join(script_of)}")
    scripts = dict.fromkeys(script_of[name] for name in names) or BENCHMARKS
    files = Path(__file__).parent.rglob("*.py")
    module = {file.stem: ".".join(file.relative_to(ROOT).with_suffix("").parts) for file in files}
    # Runs on public data stay out of the user's own account of privacy.
    with tempfile.TemporaryDirectory() as account:
        os.environ["TRODDEN_DATA"] = account
        codes = [subprocess.call([sys.executable, "-m", module[s]], cwd=ROOT) for s in scripts]
    sys.exit(any(codes))


if __name__ == "__main__":
    main(sys.argv[1:])
