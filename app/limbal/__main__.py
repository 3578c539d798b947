from limbal.cli import main

raise SystemExit(main())
