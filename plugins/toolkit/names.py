"""Common first names, by the pronoun that a story is likely to use with them."""

__all__ = ["AMBIGUOUS", "HE", "SHE", "UNISEX"]

SHE = tuple(
    "Abigail Agnes Aisha Alice Alicia Allison Amanda Amara Amber Amelia Amy Ana Andrea "
    "Angela Ann Anna Anne Annie Ashley Barbara Beatrice Becky Bella Beth Betty Brenda "
    "Brianna Carla Carly Carmen Carol Caroline Cassie Catherine Cecilia Charlotte Chloe "
    "Christina Cindy Claire Clara Cynthia Daisy Dana Debbie Diana Diane Donna Dora "
    "Elena Eliza Elizabeth Ella Ellen Emily Emma Erica Erin Esther Eva Fatima Fiona "
    "Gina Gloria Grace Greta Hana Hannah Heather Helen Holly Ingrid Irene Iris Isabella "
    "Jackie Jan Jane Janet Janice Jasmine Jen Jenna Jennifer Jenny Jessica Jill Joan "
    "Joanna Josie Judy Julia Julie Karen Kate Katie Kayla Kelly Kylie Laura Lauren Leah "
    "Leila Lily Linda Lisa Liz Lucy Lydia Mandy Marcy Margaret Maria Marie Martha Mary "
    "Maya Megan Mei Melanie Melissa Mia Michelle Miranda Molly Monica Nadia Nancy Naomi "
    "Natalia Natalie Nina Nora Olga Olivia Pam Patricia Paula Penny Priya Rachel "
    "Rebecca Rita Rosa Ruth Sally Samantha Sandra Sandy Sara Sarah Sharon Sofia Sophia "
    "Sophie Stacy Stella Stephanie Sue Susan Suzanne Tamara Tanya Tara Teresa Tiffany "
    "Tina Tracy Valerie Vanessa Vera Veronica Victoria Wendy Yara Yuki Zara Zoe".split()
)
HE = tuple(
    "Aaron Adam Adrian Ahmed Alan Albert Alex Ali Andrew Andy Anthony Anton Arjun "
    "Arthur Barry Ben Benjamin Bill Billy Bob Bobby Boris Brad Brandon Brian Bruce "
    "Bruno Bryan Caleb Calvin Carl Carlos Chad Charles Charlie Chris Colin Craig Dan "
    "Daniel Danny Dave David Dennis Derek Diego Dylan Eddie Edward Eli Emeka Eric Ethan "
    "Evan Felix Frank Fred Gary George Gerald Greg Hamid Hank Harold Harry Henry Hugo "
    "Ian Isaac Ivan Jack Jackson Jacob Jake James Jared Jason Javier Jeff Jeremy Jerry "
    "Jim Jimmy Joe Joel Joey John Johnny Jon Jonathan Jorge Jose Joseph Josh Juan "
    "Justin Karl Keith Ken Kenji Kevin Kofi Kyle Larry Lars Leo Liam Louis Lucas Luis "
    "Luke Marco Marcus Mario Mark Martin Marvin Matt Matthew Max Michael Miguel Mike "
    "Nathan Nick Noah Oliver Omar Oscar Owen Pablo Patrick Paul Pedro Pete Peter Phil "
    "Rafael Ralph Randy Ravi Ray Richard Rick Robert Roger Ron Ryan Sam Samuel Scott "
    "Sean Simon Stefan Stephen Steve Steven Tariq Ted Terry Theo Thomas Tim Timmy "
    "Timothy Toby Todd Tom Tommy Tony Travis Trevor Tyler Victor Vincent Walter Wei "
    "William Yusuf Zach".split()
)
UNISEX = frozenset(
    "Alex Ali Ashley Charlie Chris Dana Jackie Jan Kelly Mei Sam Sandy Stacy Terry Toby Tracy Wei "
    "Yuki".split()
)
"""Names that are used with either pronoun."""
AMBIGUOUS = frozenset(
    "Amber Bill Carol Charlotte Daisy Frank Grace Heather Holly Iris Jack Jackson Jan Jasmine Lily "
    "Mark Max Penny Ray Sandy Sofia Victor Victoria Wendy".split()
)
"""Names that are also a place, a brand or an ordinary word."""
