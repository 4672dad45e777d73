import os

if "switch" in os.listdir("node"):
    from roamcast_stage import run as main
else:
    from roamcast_firmware.start import main

main()
