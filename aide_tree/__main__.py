from aide_tree.cli import main

raise SystemExit(main())
