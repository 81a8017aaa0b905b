"""nanoGPT Lab. Run `python app.py`, and open the address that it prints."""

from demo.launch import main

if __name__ == "__main__":
    main()
