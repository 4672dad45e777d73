from roamcast_firmware.start import main

main()
