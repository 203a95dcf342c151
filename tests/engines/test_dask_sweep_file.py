"""The trials of a sweep file get their values on the machines of --dask as they do at home."""

import test_dask_parity
import test_sweep_file

pytestmark = test_dask_parity.pytestmark
cluster, berth = test_dask_parity.cluster, test_dask_parity.berth

test_a_grid = test_sweep_file.test_a_grid_runs_and_is_ranked_by_its_metric
test_a_search = test_sweep_file.test_a_search_gives_each_trial_the_values_that_it_reports
test_a_retry = test_sweep_file.test_a_retry_in_a_snapshot_gets_its_files_again
test_odd_values = test_sweep_file.test_odd_values_stay_text
