# berth-view
