"""Work on real nodes: boards and their image, provisioning, the doctor, trials and orders."""
